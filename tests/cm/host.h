/* SPDX-License-Identifier: GPL-2.0 */
/* Apart from cm.h, since librdmacm's header and the kernel's exclude each other. */
#ifndef CM_HOST_H
#define CM_HOST_H

#include <sys/socket.h>

/* The address that the card under test serves. */
extern struct sockaddr_storage host;

#endif /* CM_HOST_H */
