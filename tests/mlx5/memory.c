// SPDX-License-Identifier: GPL-2.0
/* Regions that are not the process's own pages: device memory, dma-bufs, and the null MR. */
#include "mlx5.h"

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define DM_SIZE		(128 * KIB)
#define DMABUF_SIZE	(4 * PAGE)

static struct ibv_dm *try_dm(struct end *end, size_t length)
{
	need(has_softhca_core(), "softhca-core");
	return ibv_alloc_dm(end->context, &(struct ibv_alloc_dm_attr){ .length = length });
}

CASE(dm, a_peer_reaches_it_from_zero)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_dm *dm = OWN(DM, try_dm(b, 2 * PAGE));
	struct ibv_mr *mr = OWN(MR, ibv_reg_dm_mr(b->pd, dm, 64, 6000,
						  FULL_ACCESS | IBV_ACCESS_ZERO_BASED));
	uint8_t seen[5000];

	remote(a, WRITE, sizeof(seen), 8, mr->rkey, IBV_WC_SUCCESS);
	OK(ibv_memcpy_from_dm(seen, dm, 64 + 8, sizeof(seen)));
	CHECK(!memcmp(seen, a->buffer, sizeof(seen)));

	OK(ibv_memcpy_to_dm(dm, 64, b->buffer, 100));
	remote(a, READ, 100, 0, mr->rkey, IBV_WC_SUCCESS);
	expect_copy(a, 0, b, 0, 100);
	expect_denied(a, WRITE, 5999, 2, mr->rkey);

	EQUAL(ibv_free_dm(dm), EBUSY);
	CHECK(!ibv_reg_dm_mr(b->pd, dm, 0, 64, FULL_ACCESS));
	CHECK(!ibv_reg_dm_mr(b->pd, dm, PAGE, PAGE + 1, IBV_ACCESS_ZERO_BASED));
}

CASE(dm, the_card_has_128_kib_in_units_of_64)
{
	struct end *a = end_open("a", &options.near, SHAPE());
	struct ibv_dm *most = OWN(DM, try_dm(a, DM_SIZE - 64)), *rest = OWN(DM, try_dm(a, 1));
	uint32_t word = 1;

	EQUAL(read_number(DEVICE_DIR "resources/dm/used", a->site->device), DM_SIZE);
	CHECK(!try_dm(a, 1));
	EQUAL(errno, ENOMEM);
	OK(ibv_memcpy_to_dm(most, 0, &word, sizeof(word)));
	release(most);
	release(rest);
	OK(ibv_memcpy_from_dm(&word, OWN(DM, try_dm(a, DM_SIZE)), 0, sizeof(word)));
	EQUAL(word, 0);
}

/* Returns a dma-buf, and in *@bytes a mapping of its memory. */
static int new_dmabuf(uint8_t **bytes)
{
	int memory = memfd_create("dma-buf", MFD_ALLOW_SEALING), fd;
	int device = open("/dev/udmabuf", O_RDWR);

	need(device >= 0, "udmabuf");
	OK(ftruncate(memory, DMABUF_SIZE));
	OK(fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
	fd = ioctl(device, UDMABUF_CREATE,
		   &(struct udmabuf_create){ .memfd = memory, .size = DMABUF_SIZE });
	*bytes = mmap(NULL, DMABUF_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
	CHECK(fd >= 0 && *bytes != MAP_FAILED);
	close(device);
	close(memory);
	return fd;
}

CASE(dmabuf, a_region_outlives_its_descriptor)
{
	const uint64_t iova = 0x7000000 + 100;
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	uint8_t *bytes;
	int fd = new_dmabuf(&bytes);
	struct ibv_mr *mr = OWN(MR, ibv_reg_dmabuf_mr(b->pd, PAGE + 100, 2 * PAGE, iova, fd,
						      FULL_ACCESS));

	close(fd);
	remote(a, WRITE, 2 * PAGE, iova, mr->rkey, IBV_WC_SUCCESS);
	CHECK(!memcmp(bytes + PAGE + 100, a->buffer, 2 * PAGE));
	CHECK(!bytes[PAGE + 99] && !bytes[3 * PAGE + 100]);

	memcpy(bytes + 2 * PAGE, b->buffer, 500);
	remote(a, READ, 500, iova + PAGE - 100, mr->rkey, IBV_WC_SUCCESS);
	expect_copy(a, 0, b, 0, 500);
	expect_denied(a, READ, iova + 2 * PAGE, 1, mr->rkey);
	OK(munmap(bytes, DMABUF_SIZE));
}

static int dmabuf_error(struct end *end, int fd, uint64_t offset, size_t length, uint64_t iova)
{
	CHECK(!ibv_reg_dmabuf_mr(end->pd, offset, length, iova, fd, IBV_ACCESS_LOCAL_WRITE));
	return errno;
}

CASE(dmabuf, refusals_are_those_that_libraries_probe_for)
{
	struct end *a = end_open("a", &options.near, SHAPE());
	uint8_t *bytes;
	int fd = new_dmabuf(&bytes);

	EQUAL(dmabuf_error(a, -1, 0, 0, 0), EBADF);
	EQUAL(dmabuf_error(a, a->context->async_fd, 0, PAGE, 0), EINVAL);
	EQUAL(dmabuf_error(a, fd, 8, PAGE, 0), EINVAL);
	EQUAL(dmabuf_error(a, fd, PAGE, DMABUF_SIZE, 0), EINVAL);
	close(fd);
	OK(munmap(bytes, DMABUF_SIZE));
}

CASE(null_mr, gives_zeros_and_swallows_writes)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_mr *null = OWN(MR, ibv_alloc_null_mr(a->pd));
	struct request request;

	prepare(&request, a, READ, 0, 3 * PAGE);
	request.sge[0].lkey = null->lkey;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_nothing(a);

	request.wr.opcode = WRITE;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	memset(b->model, 0, 3 * PAGE);
	expect_denied(a, READ, 0, 8, null->lkey);
}
