//go:build unix

package integration_test

import (
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestWorkerLogsInWithACredsFile(t *testing.T) {
	t.Parallel()
	operator, user, resolver := sure(nkeys.CreateOperator()), sure(nkeys.CreateUser()), new(server.MemAccResolver)
	newAccount := func(limits jwt.JetStreamLimits) nkeys.KeyPair {
		key := sure(nkeys.CreateAccount())
		claims := jwt.NewAccountClaims(sure(key.PublicKey()))
		claims.Limits.JetStreamLimits = limits
		_ = resolver.Store(claims.Subject, sure(claims.Encode(operator)))
		return key
	}
	system, account := newAccount(jwt.JetStreamLimits{}), newAccount(jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1})
	box := harness.New(t).OnNATS(natstest.Start(t, func(o *server.Options) {
		o.TrustedKeys, o.SystemAccount = []string{sure(operator.PublicKey())}, sure(system.PublicKey())
		o.AccountResolver, o.AuthTimeout = resolver, harness.Patience.Seconds()
	}).URL())
	box.Expect(1, harness.Args("worker"), "refused the login")

	token := sure(jwt.NewUserClaims(sure(user.PublicKey())).Encode(account))
	creds := box.Write("user.creds", string(sure(jwt.FormatUserConfig(token, sure(user.Seed())))))
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Worker("--creds", creds, "--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
	box.Must("call", "up", "echo", "--creds", creds)
	if n := up.Executions("echo"); n != 1 {
		t.Errorf("the call ran %d times", n)
	}
}

func TestWorkerWithTheWrongKeyClaimsNothing(t *testing.T) {
	r := newFleetRig(t)
	up := mcptest.Start(t, mcptest.Options{})
	r.Worker().Stop()
	r.apply(harness.Servers{"up": harness.HTTP(up)})
	written := func() uint64 {
		return sure(r.js.Stream(t.Context(), "KV_toolberth_catalog")).CachedInfo().State.LastSeq
	}
	before := written()

	result := r.With("TOOLBERTH_KEY="+harness.NewKey()).Run("worker", "--config", r.Config("other.json", harness.Servers{"other": harness.HTTP(up)}))
	if result.Code != 1 || !strings.Contains(result.Stderr, "wrong fleet key") || !strings.Contains(result.Stderr, "TOOLBERTH_KEY") {
		t.Errorf("a worker with another key: %+v", result)
	}
	if written() != before || up.Requests("") != 0 {
		t.Errorf("it wrote %d records and sent %d requests", written()-before, up.Requests(""))
	}
}
