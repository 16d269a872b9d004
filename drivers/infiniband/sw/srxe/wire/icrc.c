// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The invariant CRC. Masking in place lets one long SIMD call cover the whole packet. */
#include "wire/packet.h"

/* The CRC of the eight 0xff bytes that stand in for InfiniBand's link header. */
#define ICRC_SEED 0xdebb20e3

static __always_inline u32 mask_word(u8 *word, u32 ones)
{
	u32 saved = get_unaligned_be32(word);

	put_unaligned_be32(saved | ones, word);
	return saved;
}

/* @length runs from the IP header through the pad, and covers at least the BTH. */
u32 srxe_icrc(u8 *ip, u32 length)
{
	bool ipv4 = srxe_ip_is_v4(ip);
	u8 *hops = ip + (ipv4 ? 8 : 4);
	u8 *udp_check = ip + srxe_ip_bytes(ipv4) + 4;
	u8 *bth_ecn = udp_check + 8;
	u32 saved[4], crc;

	saved[0] = mask_word(ip, ipv4 ? 0x00ff0000 : 0x0fffffff);
	saved[1] = mask_word(hops, ipv4 ? 0xff00ffff : 0x000000ff);
	saved[2] = mask_word(udp_check, 0x0000ffff);
	saved[3] = mask_word(bth_ecn, 0xff000000);
	crc = ~srxe_crc32(ICRC_SEED, ip, length);
	put_unaligned_be32(saved[0], ip);
	put_unaligned_be32(saved[1], hops);
	put_unaligned_be32(saved[2], udp_check);
	put_unaligned_be32(saved[3], bth_ecn);
	return crc;
}
