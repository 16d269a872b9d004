/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory with a model of what it should hold. A test applies each transfer to the model and then
 * compares the whole buffer, so a stray byte anywhere is noticed.
 */
#ifndef BUFFER_H
#define BUFFER_H

#include "host.h"

#define ACCESS_REMOTE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ACCESS_ALL (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE)

struct buffer {
	uint8_t *bytes;
	uint8_t *model;
	size_t length;
	struct ibv_mr *mr; /* may cover only a part */
	uint64_t iova; /* what the keys call bytes[0] */
	uint32_t lkey;
	uint32_t rkey;
};

struct span {
	struct buffer *buffer;
	size_t offset;
	uint32_t length;
};

#define NOTHING ((struct span){ 0 })

void *map_anonymous(size_t length);
void *map_huge_aligned(size_t length);
/* Replaces the mapping at @address. */
void map_file_at(void *address, size_t length, int fd);
int memory_file(size_t length, unsigned int memfd_flags);
void fill_random(void *bytes, size_t length, uint64_t seed);

/* Takes @bytes as they are, without touching or registering them; the model is all zeros. */
struct buffer *buffer_wrap(void *bytes, size_t length);
/* Fresh pages with a content that no other buffer has, not yet registered. */
struct buffer *buffer_unregistered(size_t length);
struct buffer *buffer_create(struct ibv_pd *pd, size_t length, unsigned int access);
void buffer_register(struct span part, struct ibv_pd *pd, unsigned int access);
void buffer_use_mr(struct buffer *buffer, struct ibv_mr *mr);
/* The same memory and model under another remote key. */
struct buffer *buffer_with_rkey(const struct buffer *buffer, uint32_t rkey);
void buffer_refill(struct buffer *buffer);
void buffer_verify(const struct buffer *buffer);

struct span span(struct buffer *buffer, size_t offset, uint32_t length);
struct span whole(struct buffer *buffer);
struct ibv_sge span_sge(struct span part);
void model_copy(struct span to, struct span from);
/* Copies as many bytes as the @from list holds. */
void model_scatter(const struct span *to, const struct span *from, int from_count);
uint64_t model_word(struct span word);
void model_set_word(struct span word, uint64_t value);
/* For bytes whose content the verbs leave open: the model takes whatever they hold. */
void model_accept(struct span part);

#endif
