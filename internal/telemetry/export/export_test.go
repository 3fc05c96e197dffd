package export

import (
	"bytes"
	"compress/gzip"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

func with(variables ...string) environment {
	return func(name string) string {
		for _, v := range variables {
			if value, ok := strings.CutPrefix(v, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

const otlp = "OTEL_EXPORTER_OTLP_"

func TestTracesAreOffUnlessAskedForAndBadSettingsAreNamed(t *testing.T) {
	const endpoint = otlp + "ENDPOINT=https://collector.invalid"
	for i, env := range []environment{with(), with(endpoint, "OTEL_SDK_DISABLED=true"), with(endpoint, "OTEL_TRACES_EXPORTER=none")} {
		if env.wanted() {
			t.Errorf("case %d asks for traces", i)
		}
	}
	for variable, want := range map[string]string{
		"PROTOCOL=grpc": "protocol", "TIMEOUT=5s": "timeout", "COMPRESSION=zstd": "compression",
		"HEADERS=Bearer hunter2": "headers", "TRACES_ENDPOINT=hunter2:4318": "endpoint", "CERTIFICATE=missing.pem": "certificate",
	} {
		if _, err := with(endpoint, otlp+variable).settings(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", variable, err)
		}
	}
}

func TestABatchIsRetriedAndAnOutageIsLoggedOnce(t *testing.T) {
	answers := []int{http.StatusServiceUnavailable, http.StatusOK, http.StatusForbidden, http.StatusForbidden, http.StatusOK}
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body []byte
		if packed, err := gzip.NewReader(r.Body); err == nil {
			body, _ = io.ReadAll(packed)
		}
		if r.URL.Path != "/as/given" || r.Header.Get("Key") != "a b=" || !bytes.Contains(body, []byte("a span")) {
			t.Errorf("got %s with %v: %q", r.URL, r.Header, body)
		}
		w.WriteHeader(answers[posts.Add(1)-1])
	}))
	defer server.Close()
	t.Setenv(otlp+"TRACES_ENDPOINT", server.URL+"/as/given")
	t.Setenv(otlp+"HEADERS", "key=a%20b=")
	t.Setenv(otlp+"COMPRESSION", "gzip")
	var log strings.Builder
	exporter, err := newExporter(t.Context(), os.Getenv, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	for range 4 {
		_ = exporter.ExportSpans(t.Context(), tracetest.SpanStubs{{Name: "a span"}}.Snapshots())
	}
	if got := log.String(); posts.Load() != 5 || strings.Count(got, "cannot send") != 1 || strings.Count(got, "sent again") != 1 {
		t.Errorf("%d posts, and the log:\n%s", posts.Load(), got)
	}
}

func TestKeysInTheSettingsFollowNoRedirectAndReachNoLog(t *testing.T) {
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		posts.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	t.Setenv(otlp+"ENDPOINT", server.URL+"/hunter2/")
	var log strings.Builder
	exporter, err := newExporter(t.Context(), os.Getenv, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	_ = exporter.ExportSpans(t.Context(), tracetest.SpanStubs{{Name: "a span"}}.Snapshots())
	if got := log.String(); posts.Load() != 1 || !strings.Contains(got, "307") || strings.Contains(got, "hunter2") {
		t.Errorf("%d posts, and the log:\n%s", posts.Load(), got)
	}
}
