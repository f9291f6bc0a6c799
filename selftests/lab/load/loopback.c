// SPDX-License-Identifier: GPL-2.0-only
/* TCP, UDP and local sockets. Packets are received in a softirq, on the interrupt stack. */
#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "load.h"

static void bring_up(void)
{
	struct ifreq request = { .ifr_name = "lo" };
	int any = TRY(socket(AF_INET, SOCK_DGRAM, 0));

	TRY(ioctl(any, SIOCGIFFLAGS, &request));
	request.ifr_flags |= IFF_UP;
	TRY(ioctl(any, SIOCSIFFLAGS, &request));
	close(any);
}

static int bound(int type, struct sockaddr_in *address)
{
	int server = TRY(socket(AF_INET, type, 0));

	*address = (struct sockaddr_in){ .sin_family = AF_INET,
					 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	TRY(bind(server, address, sizeof(*address)));
	TRY(getsockname(server, address, &(socklen_t){ sizeof(*address) }));
	return server;
}

static void exchange(int from, int to)
{
	if (TRY(send(from, buffer, sizeof(buffer), MSG_NOSIGNAL)) > 0)
		TRY(recv(to, buffer, sizeof(buffer), MSG_WAITALL));
}

static void use_tcp(void)
{
	struct sockaddr_in address;
	int listener = bound(SOCK_STREAM, &address), server;
	int client = TRY(socket(AF_INET, SOCK_STREAM, 0));

	if (TRY(listen(listener, 1)) || TRY(connect(client, &address, sizeof(address))))
		return;
	server = TRY(accept(listener, NULL, NULL));
	TRY(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	exchange(client, server);
	exchange(server, client);
	TRY(getsockopt(client, IPPROTO_TCP, TCP_INFO, buffer, &(socklen_t){ PAGE }));
	TRY(shutdown(client, SHUT_WR));
	close(server);
	close(client);
	close(listener);
}

static void use_udp(void)
{
	struct sockaddr_in address;
	int server = bound(SOCK_DGRAM, &address), client = TRY(socket(AF_INET, SOCK_DGRAM, 0));

	if (TRY(connect(client, &address, sizeof(address))))
		return;
	exchange(client, server);
	close(server);
	/* ICMP answers this one. */
	TRY(send(client, buffer, 1, 0));
}

void load_loopback(void)
{
	static const int types[] = { SOCK_STREAM, SOCK_DGRAM };
	int pair[2];

	bring_up();
	use_tcp();
	use_udp();
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (!TRY(socketpair(AF_UNIX, types[i], 0, pair)))
			exchange(pair[0], pair[1]);
}
