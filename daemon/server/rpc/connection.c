#include "daemon/server/rpc/connection.h"

#include "daemon/server/rpc/taken_snapshot.h"
#include "proto/common/os/clock.h"

#include <stdlib.h>

/* A few connections beyond the user's limit are let in, so that their calls can get an error that
 * names the limit. */
#define EXPLAINED_REFUSALS 8

struct connection *connection_create(struct server *server)
{
    struct connection *connection = malloc(sizeof *connection);
    if (connection)
        *connection = (struct connection){.server = server, .holders = 1};
    return connection;
}

static void set_viewer(struct connection *connection)
{
    const struct identity *identity = &connection->identity;
    connection->viewer = (struct viewer){identity->pid, identity->user, NEVER_NS, clock_now_ns()};
}

struct connection *connection_create_for_token(struct server *server,
                                               const struct identity *identity)
{
    struct connection *connection = connection_create(server);
    if (!connection)
        return NULL;
    struct arena *arena = &connection->arena;
    const char **groups = arena_array(arena, identity->group_count + 1, sizeof *groups);
    connection->identity = (struct identity){.user = arena_text(arena, identity->user),
                                             .groups = groups,
                                             .group_count = identity->group_count,
                                             .is_administrator = identity->is_administrator,
                                             .is_from_token = true};
    bool ok = groups && connection->identity.user;
    for (size_t i = 0; ok && i < identity->group_count; i++)
        ok = (groups[i] = arena_text(arena, identity->groups[i])) != NULL;
    set_viewer(connection);
    if (ok)
        return connection;
    connection_drop(connection);
    return NULL;
}

static bool daemon_has_room(struct server *server, bool is_administrator)
{
    mutex_lock(&server->connections_mutex);
    size_t count = server->connections.count + atomic_load(&server->grpc_connection_count);
    mutex_unlock(&server->connections_mutex);
    return count < MAX_CONNECTIONS - (is_administrator ? 0 : KEPT_FOR_ADMINISTRATORS);
}

bool connection_admit(struct connection *connection)
{
    struct server *server = connection->server;
    const struct identity *identity = &connection->identity;
    set_viewer(connection);
    connection->quota = quota_connect(&server->quotas, identity);
    if (!connection->quota || !daemon_has_room(server, identity->is_administrator))
        return false;
    if (identity->is_administrator)
        return true;
    size_t count = atomic_load(&connection->quota->connections);
    size_t limit = atomic_load(&server->connections_per_user);
    connection->is_over_limit = count > limit;
    return count <= limit + EXPLAINED_REFUSALS;
}

struct connection *connection_hold(struct connection *connection)
{
    atomic_fetch_add(&connection->holders, 1);
    return connection;
}

void connection_drop(struct connection *connection)
{
    if (!connection || atomic_fetch_sub(&connection->holders, 1) > 1)
        return;
    taken_snapshot_drop(connection->snapshot);
    if (connection->expires_ns)
        atomic_fetch_sub(&connection->quota->tokens, 1);
    else
        quota_disconnect(connection->quota);
    arena_release(&connection->arena);
    free(connection);
}

/* The monotonic clock stops while the machine sleeps, and the other can be set back. */
bool connection_has_expired(const struct connection *connection)
{
    return connection->expires_ns && (clock_now_ns() >= connection->expires_ns ||
                                      clock_utc_ns() >= connection->expires_utc_ns);
}
