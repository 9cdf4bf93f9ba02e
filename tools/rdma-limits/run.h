/* SPDX-License-Identifier: GPL-2.0 */
/* Starting a program with our library preloaded, which rdma-check does too. */
#ifndef RUN_H
#define RUN_H

/* As env(1) does, keep clear of the statuses that programs use. */
#define EXIT_CANNOT_START	125
#define EXIT_CANNOT_EXECUTE	126
#define EXIT_NOT_FOUND		127

/* Without a @value, unsets it. */
void set_variable(const char *name, const char *value);
/* Puts @value ahead of what the user has set, which therefore wins. */
void prepend_to_variable(const char *name, const char *value, char separator);
void exec_preloaded(char **command) __attribute__((noreturn));

#endif
