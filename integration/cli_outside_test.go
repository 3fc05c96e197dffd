package integration_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestAnOutsideNATSThatCannotServeIsExplained(t *testing.T) {
	t.Parallel()
	plain := natstest.Start(t, func(o *server.Options) { o.JetStream = false })
	box := harness.New(t).OnNATS(plain.URL())
	box.Config("mcp.json", nil)
	for _, line := range []string{"worker", "status", "apply mcp.json"} {
		box.Expect(1, harness.Args(line), "JetStream is not enabled")
	}

	bus := natstest.Start(t, natstest.Auth("ops", "pa55-right"))
	box = box.OnNATS(bus.URL())
	box.Expect(1, harness.Args("status"), "no toolberth store")
	box.With("TOOLBERTH_KEY=").Expect(1, harness.Args("worker"), "needs the fleet key")
	box.With("TOOLBERTH_KEY=short").Expect(1, harness.Args("worker"), "TOOLBERTH_KEY: the fleet key must be 32 bytes")
	box.Expect(1, harness.Args("worker --replicas 3"), "need a NATS cluster")
	box.Must("apply", "mcp.json") // makes the store
	for _, line := range []string{"worker", "gateway --listen 127.0.0.1:0", "apply mcp.json"} {
		box.Expect(1, harness.Args(line, "--key-file", box.Write("wrong.key", harness.NewKey()+"\n")), "wrong fleet key")
	}
	box.With("TOOLBERTH_KEY=").Must("status")

	for url, want := range map[string]string{
		"nats://ops:pa55-wrong@" + bus.Addr(): "refused the login",
		"nats://ops:pa55/wrong@" + bus.Addr(): "malformed",
		"nats://ops:pa55%zzong@" + bus.Addr(): "malformed",
		"nats://ops:12345#pa55@" + bus.Addr(): "malformed",
	} {
		harness.Lacks(t, box.Expect(1, harness.Args("worker --nats", url), want).Stderr, "pa55")
	}
	box.With("NATS_PASSWORD=pa55-right").Must("status", "--nats", bus.Addr(), "--user", "ops")
}

func TestATooOldNATSIsExplained(t *testing.T) {
	t.Parallel()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer ln.Close()
	// No old server can be linked beside the current one, and only its greeting counts.
	serving.Go(func() {
		conn, err := ln.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, `INFO {"version":"2.10.22","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}`+"\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if lines.Text() == "PING" {
				fmt.Fprint(conn, "PONG\r\n")
			}
		}
	})
	harness.New(t).OnNATS(ln.Addr().String()).Expect(1, harness.Args("worker"), "version 2.10.22", "needs 2.11 or later")
}

func TestAWorkerWaitsForNATSAndLeavesAFrozenNode(t *testing.T) {
	t.Parallel()
	bus := natstest.Start(t, natstest.Auth("ops", "pa55-right"))
	link := bus.Proxy()
	link.Cut()
	box := harness.New(t).OnNATS(link.URL())
	box.Expect(1, harness.Args("status"), "connecting to NATS at nats://"+link.Addr())
	impatient, worker := box.Start("worker"), box.Start("worker")
	impatient.AwaitLog("waiting for NATS")
	impatient.Stop()
	worker.AwaitLog("waiting for NATS")
	link.Restore()
	worker.AwaitReady()

	link.Freeze()
	worker.AwaitLog("lost NATS", "silent")
	link.Restore()
	worker.AwaitLog("NATS is back")
	worker.Stop()
	for _, message := range []string{"waiting for NATS", "lost NATS", "NATS is back"} {
		if lines := worker.Logged(message); len(lines) != 1 {
			t.Errorf("logged %q", lines)
		}
	}
	harness.Lacks(t, worker.Log(), "pa55")
}

func TestServeOnAnOutsideNATSKeepsItsKeyInTheDataFolder(t *testing.T) {
	t.Parallel()
	bus, up := natstest.Start(t), mcptest.Start(t, mcptest.Options{})
	box := harness.New(t).With("NATS_URL="+bus.URL(), "TOOLBERTH_NAMESPACE=blue")
	serve := box.Serve()
	box.Must("add", "up", up.URL())
	serve.Stop()
	box.Serve()
	box.AwaitReady("up")
	box.Expect(1, harness.Args("status --namespace green"), `namespace "green": no toolberth store`)
}

// selfSigned writes a certificate for 127.0.0.1 that is its own CA, and its key.
func selfSigned(t *testing.T, box *harness.Box) (certFile, keyFile string, config *tls.Config) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	cert, pool := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), x509.NewCertPool()
	pool.AppendCertsFromPEM(cert)
	return box.Write("cert.pem", string(cert)), box.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))),
		&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, RootCAs: pool, ClientCAs: pool}
}

func TestTLSAndNKeysWorkTowardNATSAndTLSOnTheListener(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	cert, key, config := selfSigned(t, box)
	user, err := nkeys.CreateUser()
	if err != nil {
		t.Fatal(err)
	}
	public, _ := user.PublicKey() // a new pair has both
	seed, _ := user.Seed()
	bus := natstest.Start(t, func(o *server.Options) {
		o.TLSConfig, o.TLSTimeout, o.AuthTimeout = config.Clone(), 60, 60
		o.TLSConfig.ClientAuth = tls.RequireAndVerifyClientCert
		o.Nkeys = []*server.NkeyUser{{Nkey: public}}
	})
	box = box.OnNATS(bus.URL())
	box.Expect(1, harness.Args("worker"), "certificate")
	box.Expect(1, harness.Args("worker --tlsca nowhere.pem"), "nowhere.pem")
	box.Expect(1, harness.Args("worker --creds nowhere.creds"), "nowhere.creds")
	box = box.With("NATS_CA="+cert, "NATS_CERT="+cert, "NATS_KEY="+key)
	box.Expect(1, harness.Args("worker"), "refused the login")

	gateway := box.Gateway("--nkey", box.Write("user.nk", string(seed)), "--tls-cert", cert, "--tls-key", key)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	if got := probe(t, web, gateway.URL+"/readyz"); got != http.StatusOK || !strings.HasPrefix(gateway.URL, "https://") {
		t.Errorf("%s/readyz answered %d", gateway.URL, got)
	}
}
