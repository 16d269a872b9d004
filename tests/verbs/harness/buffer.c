// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "buffer.h"

void *map_anonymous(size_t length)
{
	void *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(bytes != MAP_FAILED);
	return bytes;
}

void *map_huge_aligned(size_t length)
{
	return (void *)roundup((uintptr_t)map_anonymous(length + HUGE_PAGE), HUGE_PAGE);
}

void map_file_at(void *address, size_t length, int fd)
{
	CHECK(mmap(address, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
	      address);
}

int memory_file(size_t length, unsigned int memfd_flags)
{
	int fd = memfd_create("verbs", memfd_flags);

	CHECK_OK(ftruncate(fd, length));
	return fd;
}

void fill_random(void *bytes, size_t length, uint64_t seed)
{
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), bytes += sizeof(word)) {
		word = random_next(&seed);
		memcpy(bytes, &word, sizeof(word));
	}
	word = random_next(&seed);
	memcpy(bytes, &word, length);
}

struct buffer *buffer_wrap(void *bytes, size_t length)
{
	struct buffer *buffer = calloc(1, sizeof(*buffer));

	buffer->bytes = bytes;
	buffer->model = map_anonymous(length);
	buffer->length = length;
	buffer->iova = (uintptr_t)bytes;
	return buffer;
}

struct buffer *buffer_unregistered(size_t length)
{
	struct buffer *buffer = buffer_wrap(map_anonymous(length), length);

	buffer_refill(buffer);
	return buffer;
}

struct buffer *buffer_create(struct ibv_pd *pd, size_t length, unsigned int access)
{
	struct buffer *buffer = buffer_unregistered(length);

	buffer_register(whole(buffer), pd, access);
	return buffer;
}

void buffer_register(struct span part, struct ibv_pd *pd, unsigned int access)
{
	buffer_use_mr(part.buffer,
		      ibv_reg_mr(pd, part.buffer->bytes + part.offset, part.length, access));
}

void buffer_use_mr(struct buffer *buffer, struct ibv_mr *mr)
{
	CHECK(mr);
	buffer->mr = mr;
	buffer->lkey = mr->lkey;
	buffer->rkey = mr->rkey;
}

struct buffer *buffer_with_rkey(const struct buffer *buffer, uint32_t rkey)
{
	struct buffer *view = malloc(sizeof(*view));

	*view = *buffer;
	view->rkey = rkey;
	return view;
}

void buffer_refill(struct buffer *buffer)
{
	static uint64_t fills;

	fill_random(buffer->model, buffer->length, ++fills);
	memcpy(buffer->bytes, buffer->model, buffer->length);
}

void buffer_verify(const struct buffer *buffer)
{
	size_t first = 0, last = buffer->length - 1;

	if (!memcmp(buffer->bytes, buffer->model, buffer->length))
		return;
	while (first < last && buffer->bytes[first] == buffer->model[first])
		first++;
	while (last > first && buffer->bytes[last] == buffer->model[last])
		last--;
	FAIL("wrong data from byte %zu (%#x, not %#x) to byte %zu of %zu", first,
	     buffer->bytes[first], buffer->model[first], last, buffer->length);
}

struct span span(struct buffer *buffer, size_t offset, uint32_t length)
{
	return (struct span){ buffer, offset, length };
}

struct span whole(struct buffer *buffer)
{
	return span(buffer, 0, buffer->length);
}

struct ibv_sge span_sge(struct span part)
{
	return (struct ibv_sge){ part.buffer->iova + part.offset, part.length, part.buffer->lkey };
}

void model_copy(struct span to, struct span from)
{
	model_scatter(&to, &from, 1);
}

void model_scatter(const struct span *to, const struct span *from, int from_count)
{
	size_t filled = 0;

	for (; from_count--; from++) {
		for (size_t taken = 0, chunk; taken < from->length; taken += chunk) {
			for (; filled == to->length; to++)
				filled = 0;
			chunk = MIN(from->length - taken, to->length - filled);
			memcpy(to->buffer->model + to->offset + filled,
			       from->buffer->model + from->offset + taken, chunk);
			filled += chunk;
		}
	}
}

uint64_t model_word(struct span word)
{
	uint64_t value;

	memcpy(&value, word.buffer->model + word.offset, sizeof(value));
	return value;
}

void model_set_word(struct span word, uint64_t value)
{
	memcpy(word.buffer->model + word.offset, &value, sizeof(value));
}

void model_accept(struct span part)
{
	memcpy(part.buffer->model + part.offset, part.buffer->bytes + part.offset, part.length);
}
