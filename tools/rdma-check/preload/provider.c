// SPDX-License-Identifier: GPL-2.0
/* Takes a context in hand: puts our hooks in its function pointers, and has it shaken. */
#include <sys/ioctl.h>

#include "hooks.h"

struct provider *providers;
static pthread_mutex_t providers_lock = PTHREAD_MUTEX_INITIALIZER;

void providers_after_fork(void)
{
	pthread_mutex_init(&providers_lock, NULL);
}

static struct provider *find_or_add(const struct ibv_context *context)
{
	struct provider *provider = provider_of(context);

	if (provider)
		return provider;
	provider = allocate(sizeof(*provider));
	provider->next = providers;
	provider->device = context->device;
	__atomic_store_n(&providers, provider, __ATOMIC_RELEASE);
	return provider;
}

/* Each of a process's contexts gets another seed, or their first QPs would move in step. */
static void shake(struct ibv_context *context)
{
	static uint32_t count;
	struct softhca_shake how = { settings.shake_seed + (count++ << 20), settings.shake_flags };

	if (!ioctl(context->cmd_fd, SOFTHCA_IOCTL_SHAKE, &how))
		return;
	finding_begin("not-shaken", "only the cards on softhca's core can be shaken");
	finding_device(context->device->name);
	finding_send();
}

static void adopt(struct ibv_context *context, const struct trace *here)
{
	guard_state();
	if (object_find(KIND_CONTEXT, context))
		return;
	object_add(KIND_CONTEXT, context, context, here);
	if (settings.shake_flags)
		shake(context);
}

/* libibverbs fills the pointers, with a stub where the provider has nothing. */
void hook_context(struct ibv_context *context, const struct trace *here)
{
	struct verbs_context *verbs = verbs_get_ctx(context), *kept;

	if (!verbs)
		return;
	pthread_mutex_lock(&providers_lock);
	kept = &find_or_add(context)->verbs;
	hook_creation(verbs, kept);
	if (here) {
		hook_destruction(verbs, kept);
		hook_other_verbs(verbs, kept);
		hook_posting(verbs, kept);
		hook_polling(verbs, kept);
		adopt(context, here);
	}
	pthread_mutex_unlock(&providers_lock);
}
