#include "model/shape.h"

#include <strings.h>

#include "base/map.h"

/* The shared objects of one type. Each starts with its id, which is its index here. */
struct pool {
	CL_VEC(const char *) objects;
	struct cl_map ids; /* id + 1, by hash; a collision tries the next key */
};

static struct cl_arena arena;
static struct pool sizes, terms, owners, lifecycle;

static const void *
share(struct pool *pool, const void *object, size_t size)
{
	const char *body = (const char *)object + sizeof(cl_id);
	size_t body_size = size - sizeof(cl_id);

	for (uint64_t key = cl_hash(body, body_size) >> 1;; key++) {
		uint64_t *known = cl_map_put(&pool->ids, key);

		if (!*known) {
			cl_id id = (cl_id)pool->objects.count;
			char *copy = cl_arena_copy(&arena, object, size);

			memcpy(copy, &id, sizeof(id));
			CL_PUSH(pool->objects, copy);
			*known = pool->objects.count;
			return copy;
		}
		if (memcmp(pool->objects.at[*known - 1] + sizeof(cl_id), body, body_size) == 0)
			return pool->objects.at[*known - 1];
	}
}

const struct cl_request *
cl_request_share(struct cl_request request)
{
	request.device_resource = CL_NONE;
	CL_EACH (amount, request.requests)
		if (amount->value > 0 && cl_resource_is_device(amount->resource)) {
			request.device_resource = (cl_id)amount->resource;
			break;
		}
	return share(&sizes, &request, sizeof(request));
}

const struct cl_constraints *
cl_constraints_share(struct cl_constraints value)
{
	return share(&terms, &value, sizeof(value));
}

const struct cl_owner *
cl_owner_share(struct cl_owner value)
{
	return share(&owners, &value, sizeof(value));
}

const struct cl_lifecycle *
cl_lifecycle_share(struct cl_lifecycle value)
{
	return share(&lifecycle, &value, sizeof(value));
}

static cl_sym
protocol_named(const char *name)
{
	static const char *const protocols[] = { "TCP", "UDP", "SCTP" };

	for (size_t i = 0; i < CL_COUNT(protocols); i++)
		if (strcasecmp(name, protocols[i]) == 0)
			return cl_intern(protocols[i]);
	return 0;
}

static cl_sym
address_named(const char *text, size_t size)
{
	if (size >= 2 && text[0] == '[' && text[size - 1] == ']') {
		text++;
		size -= 2;
	}
	if (size == 0 || (size == strlen("0.0.0.0") && memcmp(text, "0.0.0.0", size) == 0))
		return 0;
	return cl_intern_bytes(text, size);
}

int
cl_port_parse(const char *text, struct cl_port *port, struct cl_error *err)
{
	const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
	size_t count = strspn(digits, "0123456789");
	long number = strtol(digits, NULL, 10);

	if (count == 0 || number < 1 || number > UINT16_MAX ||
	    (digits[count] && digits[count] != '/'))
		return cl_error_set(
			err, "\"%s\" is not [ADDRESS:]PORT[/PROTOCOL], with a port from 1 to 65535",
			text);
	*port = (struct cl_port){
		.number = (int32_t)number,
		.protocol = protocol_named(digits[count] ? digits + count + 1 : "TCP"),
		.address = colon ? address_named(text, (size_t)(colon - text)) : 0,
	};
	if (!port->protocol)
		return cl_error_set(err, "\"%s\": the protocol must be TCP, UDP or SCTP", text);
	return 0;
}

void
cl_text_port(struct cl_text *text, const struct cl_port *port)
{
	const char *address = cl_name(port->address);

	if (strchr(address, ':'))
		cl_text_printf(text, "[%s]:", address);
	else if (*address)
		cl_text_printf(text, "%s:", address);
	cl_text_printf(text, "%d/%s", port->number,
	               port->protocol ? cl_name(port->protocol) : "TCP");
}
