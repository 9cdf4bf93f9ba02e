// SPDX-License-Identifier: GPL-2.0
/*
 * A program that opens libibverbs or librdmacm itself looks its functions up in that handle, and
 * would pass us by. So it gets this library's handle, in which dlsym() finds our hooks first and
 * the rest in the two libraries that we depend on.
 */
#include "base.h"

static const char *const sonames[] = { "libibverbs.so.1", "librdmacm.so.1" };

static const char *soname_of(const char *path)
{
	const char *name = path ? basename(path) : "";

	for (unsigned int i = 0; i < ARRAY_SIZE(sonames); i++)
		if (!strncmp(name, sonames[i], strlen(sonames[i]) - strlen(".1")))
			return sonames[i];
	return NULL;
}

/* Another copy of the library is not the one that our hooks call. */
static void *__attribute__((noinline)) open_hooked(const char *path, int flags, const char *soname)
{
	void *handle = next(dlopen)(path, flags);
	Dl_info own;

	if (!handle || handle != next(dlopen)(soname, RTLD_LAZY | RTLD_NOLOAD) ||
	    !dladdr(sonames, &own))
		return handle;
	return next(dlopen)(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) ?: handle;
}

/* The real one searches its caller's RUNPATH, so this ends in a jump: it is built with -O2. */
EXPORT void *dlopen(const char *path, int flags)
{
	const char *soname = soname_of(path);

	if (soname)
		return open_hooked(path, flags, soname);
	return next(dlopen)(path, flags);
}
