package export

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// settings are how to reach a collector.
type settings struct {
	url     string
	header  http.Header
	timeout time.Duration
	gzip    bool
	tls     *tls.Config
}

// The endpoint and the headers may hold keys, so no error quotes them.
var errBadEndpoint = errors.New("the OTLP endpoint is not a URL such as http://collector:4318")

type environment func(name string) string

func (e environment) get(name string) string { return strings.TrimSpace(e(name)) }

// otlp returns one of the exporter's variables. The one for traces goes first.
func (e environment) otlp(name string) string {
	return cmp.Or(e.get("OTEL_EXPORTER_OTLP_TRACES_"+name), e.get("OTEL_EXPORTER_OTLP_"+name))
}

// wanted reports whether the variables ask for traces.
func (e environment) wanted() bool {
	exporter := e.get("OTEL_TRACES_EXPORTER")
	return cmp.Or(exporter, e.otlp("ENDPOINT")) != "" &&
		!strings.EqualFold(exporter, "none") && !strings.EqualFold(e.get("OTEL_SDK_DISABLED"), "true")
}

func (e environment) settings() (s settings, err error) {
	milliseconds, badTimeout := strconv.ParseUint(cmp.Or(e.otlp("TIMEOUT"), "10000"), 10, 31)
	switch exporter, protocol, packing := e.get("OTEL_TRACES_EXPORTER"), e.otlp("PROTOCOL"), e.otlp("COMPRESSION"); {
	case exporter != "" && !strings.EqualFold(exporter, "otlp"):
		return s, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; only otlp is supported", exporter)
	case protocol != "" && protocol != "http/protobuf":
		return s, fmt.Errorf("the OTLP protocol is %q; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, with the collector's HTTP port (usually 4318)", protocol)
	case packing != "" && packing != "gzip" && packing != "none":
		return s, fmt.Errorf("the OTLP compression is %q; use gzip or none", packing)
	case badTimeout != nil:
		return s, fmt.Errorf("the OTLP timeout %q is not a number of milliseconds", e.otlp("TIMEOUT"))
	default:
		// Zero means no limit, which leaves the batch processor's own.
		s.gzip, s.timeout = packing == "gzip", cmp.Or(time.Duration(milliseconds)*time.Millisecond, time.Hour)
	}
	if s.url, err = e.endpoint(); err != nil {
		return s, err
	}
	if s.header, err = parseHeaders(e.otlp("HEADERS")); err != nil {
		return s, err
	}
	s.tls, err = e.tlsConfig()
	return s, err
}

// endpoint returns the URL for traces as it is, or the path for them under the common one.
func (e environment) endpoint() (string, error) {
	u, err := url.Parse(cmp.Or(e.otlp("ENDPOINT"), "http://localhost:4318"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errBadEndpoint
	}
	if e.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		u = u.JoinPath("v1", "traces")
	}
	return u.String(), nil
}

func parseHeaders(list string) (http.Header, error) {
	header := http.Header{"User-Agent": {"toolberth"}}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if name = strings.TrimSpace(name); !ok || err != nil || name == "" || strings.ContainsAny(name, " :") {
			return nil, errors.New("the OTLP headers are not a list such as name=value,other=percent%20encoded")
		}
		header.Set(name, value)
	}
	return header, nil
}

func (e environment) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := e.otlp("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("reading the OTLP certificate: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the OTLP certificate %s has no certificate in PEM form", path)
		}
	}
	if cert, key := e.otlp("CLIENT_CERTIFICATE"), e.otlp("CLIENT_KEY"); cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("reading the OTLP client certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
