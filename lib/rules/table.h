/*
 * Every rule. ROW(PORTS, ports) gives the id CL_RULE_PORTS to cl_ports_rule in ports.c. Refusals
 * are reported in this order, which for kube-scheduler's rules is its own.
 */
#pragma once

/* clang-format off */
#define CL_RULE_TABLE(ROW) \
	/* Job rules judge the job, whatever the node. */ \
	ROW(HOLD, hold) \
	ROW(SUBMIT, submit) \
	ROW(AFTER, after) \
	ROW(LIMIT, limit) \
	ROW(QUOTA, quota) \
	/* Static rules see only the node's record and the job's constraints, tenant and flavor. */ \
	ROW(DOWN, down) \
	ROW(CORDON, cordon) \
	ROW(TAINTS, taints) \
	ROW(PROFILE, profile) \
	ROW(REQUIRE, require) \
	ROW(FLAVOR, flavor) \
	/* Node rules depend on allocations or on time. */ \
	ROW(PORTS, ports) \
	ROW(RESOURCES, resources) \
	ROW(DEVICES, devices) \
	ROW(EXCLUSIVE, exclusive) \
	ROW(MAX_PER_NODE, max_per_node) \
	ROW(WITHIN, within) \
	ROW(VOLUMES, volumes) \
	ROW(SPREAD, spread) \
	ROW(NEAR, near) \
	ROW(APART, apart) \
	ROW(OTHERS_APART, others_apart) \
	ROW(CLAIMS, claims) \
	ROW(NODE_LIMIT, node_limit) \
	ROW(BOOT, boot) \
	ROW(RESERVATION, reservation) \
	ROW(RESERVED_PART, reserved_part)
/* clang-format on */
