// SPDX-License-Identifier: GPL-2.0
/*
 * Copies standard input to standard output of another instance, over the kernel's RDMA sockets.
 *
 *   sockets rds|smc OWN-ADDRESS                 receives, and says "ready" on standard error
 *   sockets rds|smc OWN-ADDRESS PEER-ADDRESS    sends
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/rds.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PORT 4000

#define OK(call) ({ __auto_type result = (call); if (result < 0) err(1, #call); result; })

static struct sockaddr_in address(const char *text, int port)
{
	struct sockaddr_in addr = { .sin_family = AF_INET, .sin_port = htons(port) };

	if (!inet_aton(text, &addr.sin_addr))
		errx(2, "'%s' is no IPv4 number", text);
	return addr;
}

/* RDS refuses write(), which sets MSG_EOR on such a socket. */
static ssize_t put(int fd, const void *bytes, size_t length)
{
	return fd == STDOUT_FILENO ? write(fd, bytes, length) : send(fd, bytes, length, 0);
}

static void copy(int from, int to)
{
	static char bytes[60000];
	ssize_t length;

	while ((length = OK(read(from, bytes, sizeof(bytes)))))
		for (ssize_t done = 0; done < length;)
			done += OK(put(to, bytes + done, length - done));
}

/* RDS has no end of file, so an empty message stands for it. The receiver answers with one. */
static void send_all(int fd, struct sockaddr_in peer, bool rds)
{
	char none;

	OK(connect(fd, (struct sockaddr *)&peer, sizeof(peer)));
	copy(STDIN_FILENO, fd);
	if (rds)
		OK(send(fd, NULL, 0, 0));
	else
		OK(shutdown(fd, SHUT_WR));
	OK(recv(fd, &none, 1, 0));
}

static void receive_all(int fd, bool rds)
{
	struct sockaddr_in peer;
	socklen_t size = sizeof(peer);
	char first;

	if (!rds)
		OK(listen(fd, 1));
	warnx("ready");
	if (!rds) {
		copy(OK(accept(fd, NULL, NULL)), STDOUT_FILENO);
		return;
	}
	OK(recvfrom(fd, &first, 1, MSG_PEEK, (struct sockaddr *)&peer, &size));
	copy(fd, STDOUT_FILENO);
	OK(sendto(fd, NULL, 0, 0, (struct sockaddr *)&peer, size));
	/* Closing the socket would take back what it has yet to send. */
	pause();
}

int main(int argc, char **argv)
{
	int fd, on = 1, room = 16 << 20, transport = RDS_TRANS_IB;
	struct sockaddr_in own;
	bool rds;

	if (argc != 3 && argc != 4)
		errx(2, "usage: sockets rds|smc OWN-ADDRESS [PEER-ADDRESS]");
	rds = !strcmp(argv[1], "rds");
	fd = OK(socket(rds ? AF_RDS : AF_SMC, rds ? SOCK_SEQPACKET : SOCK_STREAM, 0));
	if (rds) {
		OK(setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)));
		/* RDS sends no congestion updates within one host, so never become congested. */
		OK(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
	}
	OK(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	own = address(argv[2], argc == 3 ? PORT : 0);
	OK(bind(fd, (struct sockaddr *)&own, sizeof(own)));
	if (argc == 3)
		receive_all(fd, rds);
	else
		send_all(fd, address(argv[3], PORT), rds);
	return 0;
}
