//go:build helm

package operations_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// kube is a real API server and its controllers, on loopback. It has no nodes, so pods stay pending.
type kube struct {
	t   *testing.T
	box *harness.Box
}

func freeAddress(t *testing.T) (host, port string) {
	l, err := net.Listen("tcp", freePort)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	host, port, _ = net.SplitHostPort(l.Addr().String())
	return host, port
}

func startKube(t *testing.T) kube {
	box := harness.New(t)
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.MarshalECPrivateKey(key)
	signing := box.Write("sa.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	etcd, peers := "http://"+net.JoinHostPort(freeAddress(t)), "http://"+net.JoinHostPort(freeAddress(t))
	box.Program("etcd", "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", peers)

	host, port := freeAddress(t)
	token := rand.Text()
	box.Program("kube-apiserver", "--etcd-servers", etcd, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--endpoint-reconciler-type", "none", "--cert-dir", "certs", "--service-cluster-ip-range", "10.0.0.0/24",
		"--token-auth-file", box.Write("tokens.csv", token+",admin,1,system:masters\n"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "test", "--service-account-key-file", signing, "--service-account-signing-key-file", signing)
	config := box.Write("kubeconfig", fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":"c",
		"clusters":[{"name":"c","cluster":{"server":"https://%s:%s","certificate-authority":"certs/apiserver.crt"}}],
		"users":[{"name":"u","user":{"token":%q}}],"contexts":[{"name":"c","context":{"cluster":"c","user":"u","namespace":"tools"}}]}`, host, port, token))
	k := kube{t, box.With("KUBECONFIG=" + config)}
	harness.Eventually(t, func() error {
		if p := k.box.Program("kubectl", "create", "namespace", "tools"); p.Wait() != 0 {
			return fmt.Errorf("the API server is not up: %s", p.Log())
		}
		return nil
	})
	box.Program("kube-controller-manager", "--kubeconfig", config, "--leader-elect=false", "--secure-port=0",
		"--controllers", "deployment,replicaset,serviceaccount,disruption")
	k.box.Program("kubectl", "label", "namespace", "tools", "pod-security.kubernetes.io/enforce=restricted").Output()
	return k
}

func (k kube) get(into any, args ...string) {
	k.t.Helper()
	if err := json.Unmarshal([]byte(k.box.Program("kubectl", append([]string{"get", "-o", "json"}, args...)...).Output()), into); err != nil {
		k.t.Fatal(err)
	}
}

func (k kube) secret(name string) map[string][]byte {
	var secret struct{ Data map[string][]byte }
	k.get(&secret, "secret", name)
	return secret.Data
}

type probe struct{ HTTPGet struct{ Path string } }

type pod struct {
	Volumes []struct {
		Name   string
		Secret *struct{ SecretName string }
	}
	Containers [1]struct {
		Args                          []string
		Env                           []struct{ Name, Value string }
		EnvFrom                       []struct{ SecretRef struct{ Name string } }
		VolumeMounts                  []struct{ Name, MountPath string }
		LivenessProbe, ReadinessProbe probe
	}
}

// pods waits until the controllers have made so many pods of a role.
func (k kube) pods(role string, want int) (pods []pod) {
	k.t.Helper()
	harness.Eventually(k.t, func() error {
		var list struct{ Items []struct{ Spec pod } }
		if k.get(&list, "pods", "-l", "app.kubernetes.io/component="+role); len(list.Items) != want {
			return fmt.Errorf("%d pods of the %s, want %d", len(list.Items), role, want)
		}
		for _, item := range list.Items {
			pods = append(pods, item.Spec)
		}
		return nil
	})
	return pods
}

// run does a kubelet's part with the built binary: the pod's arguments, variables, secrets and probes.
func (k kube) run(p pod) (*harness.Box, *harness.Process) {
	box, c := harness.New(k.t), p.Containers[0]
	paths := []string{"0.0.0.0:8722", freePort}
	for _, mount := range c.VolumeMounts {
		paths = append(paths, mount.MountPath, filepath.Join(box.Home, mount.Name))
	}
	local := strings.NewReplacer(paths...)
	for _, volume := range p.Volumes {
		if volume.Secret != nil {
			for name, data := range k.secret(volume.Secret.SecretName) {
				box.Write(filepath.Join(volume.Name, name), string(data))
			}
		}
	}
	for name, value := range k.secret(c.EnvFrom[0].SecretRef.Name) {
		box = box.With(name + "=" + string(value))
	}
	for _, variable := range c.Env {
		box = box.With(variable.Name + "=" + local.Replace(variable.Value))
	}
	for i, arg := range c.Args {
		c.Args[i] = local.Replace(arg)
	}
	process := box.Start(c.Args...).AwaitReady()
	awaitStatus(k.t, process.URL+c.LivenessProbe.HTTPGet.Path, http.StatusOK)
	awaitStatus(k.t, process.URL+c.ReadinessProbe.HTTPGet.Path, http.StatusOK)
	return box, process
}

func TestTheHelmChartInstallsAndItsPodsMakeAFleet(t *testing.T) {
	chart, _ := filepath.Abs("../../examples/deploy/helm/toolberth")
	k, nats := startKube(t), natstest.Start(t, natstest.Auth("toolberth", "s3cret"))
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	values, _ := json.Marshal(map[string]any{
		"nats":       map[string]any{"url": "nats://" + nats.Addr(), "replicas": 1, "maxStore": "1GiB"},
		"secret":     map[string]string{"TOOLBERTH_KEY": harness.NewKey(), "NATS_USER": "toolberth", "NATS_PASSWORD": "s3cret", "UP": up.URL()},
		"mcpServers": harness.Servers{"up": {"url": "${UP}", "placement": map[string]string{"zone": "a b"}}},
		"worker":     map[string]any{"labels": map[string]string{"zone": "a b"}, "allowStdio": true},
	})
	helm := func(args ...string) *harness.Process {
		return k.box.Program("helm", append([]string{"upgrade", "--install", "team", chart}, args...)...)
	}
	for set, cause := range map[string]string{"nats.url=n": "TOOLBERTH_KEY", "existingSecret=s": "nats.url", "worker.replica=3": "replica"} {
		if p := helm("--set", set); p.Wait() == 0 || !strings.Contains(p.Log(), cause) {
			t.Errorf("with only %s: %s", set, p.Log())
		}
	}
	helm("--values", k.box.Write("values.json", string(values))).Output()

	for _, p := range k.pods("worker", 2) {
		k.run(p)
	}
	for i, p := range k.pods("gateway", 2) {
		box, gateway := k.run(p)
		token := strings.TrimSpace(box.Must("token", "create", fmt.Sprint("me", i)))
		awaitTool(t, gateway, token, "up__echo")
		harness.Contains(t, request(t, gateway, token, "tools/call", `{"name":"up__echo","arguments":{"text":"hello"}}`), "hello")
	}

	helm("--reuse-values", "--set", "worker.autoscaling.enabled=true,gateway.autoscaling.enabled=true,nats.credsSecret=c,nats.caSecret=ca,nats.domain=hub").Output()
	harness.Contains(t, k.box.Program("kubectl", "get", "hpa,pdb,service", "-o", "name").Output(),
		"autoscaling/team-toolberth-worker", "autoscaling/team-toolberth-gateway", "policy/team-toolberth-worker", "policy/team-toolberth-gateway", "service/team-toolberth-gateway")
	k.box.Program("helm", "uninstall", "team").Output()
}
