// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "firewall.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "files.h"
#include "netlink.h"
#include "report.h"

struct chain_search {
	const char *type;
	unsigned int hooks;
	bool ipv4;
	const char *match;
};

static uint32_t number_of(struct nlattr *attr)
{
	return attr ? ntohl(nla_get_u32(attr)) : 0;
}

static const char *family_name(int family, bool ipv4)
{
	if (family == NFPROTO_INET)
		return "inet";
	if (family == (ipv4 ? NFPROTO_IPV4 : NFPROTO_IPV6))
		return ipv4 ? "ip" : "ip6";
	return NULL;
}

static int on_chain(struct nl_msg *message, void *argument)
{
	const struct nfgenmsg *header = nlmsg_data(nlmsg_hdr(message));
	const struct chain_search *search = argument;
	const char *family = family_name(header->nfgen_family, search->ipv4);
	struct nlattr *attrs[NFTA_CHAIN_MAX + 1], *hook;

	if (!family || nlmsg_parse(nlmsg_hdr(message), sizeof(*header), attrs, NFTA_CHAIN_MAX, NULL) ||
	    !attrs[NFTA_CHAIN_HOOK] || nla_strcmp(attrs[NFTA_CHAIN_TYPE], search->type))
		return NL_OK;
	hook = nla_find(nla_data(attrs[NFTA_CHAIN_HOOK]), nla_len(attrs[NFTA_CHAIN_HOOK]),
			NFTA_HOOK_HOOKNUM);
	if (search->hooks >> number_of(hook) & 1 &&
	    (number_of(attrs[NFTA_CHAIN_USE]) || number_of(attrs[NFTA_CHAIN_POLICY]) == NF_DROP))
		fix_as_root(HERE, "nft insert rule %s %s %s %s accept", family,
			    quoted(nla_get_string(attrs[NFTA_CHAIN_TABLE])),
			    quoted(nla_get_string(attrs[NFTA_CHAIN_NAME])), search->match);
	return NL_OK;
}

static void fix_chains(struct chain_search search)
{
	struct nfgenmsg header = { .nfgen_family = NFPROTO_UNSPEC, .version = NFNETLINK_V0 };
	struct nl_msg *request;

	/* Asking would load the module. */
	if (!exists("/sys/module/nf_tables"))
		return;
	request = dump_request(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETCHAIN);
	nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO);
	netlink_dump(NETLINK_NETFILTER, request, on_chain, &search);
}

static const char *address_match(const char *field, const struct in6_addr *address)
{
	return text("%s %s %s", is_ipv4(address) ? "ip" : "ip6", field, address_text(address));
}

/* RoCE has no authentication, so the port is opened for this peer alone. */
static void fix_filter_chains(int hook, const char *field, const struct in6_addr *peer)
{
	const char *match = text("%s udp dport %d", address_match(field, peer), ROCE_PORT);

	fix_chains((struct chain_search){ "filter", 1 << hook, is_ipv4(peer), match });
}

void fix_input_chains(const struct in6_addr *peer)
{
	fix_filter_chains(NF_INET_LOCAL_IN, "saddr", peer);
}

void fix_output_chains(const struct in6_addr *peer)
{
	fix_filter_chains(NF_INET_LOCAL_OUT, "daddr", peer);
}

void fix_nat_chains(const struct in6_addr *source, const struct in6_addr *destination)
{
	const char *match = text("%s %s", address_match("saddr", source),
				 address_match("daddr", destination));

	fix_chains((struct chain_search){ "nat", 1 << NF_INET_POST_ROUTING, is_ipv4(source), match });
}
