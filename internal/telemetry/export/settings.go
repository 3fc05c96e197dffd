package export

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// settings are what is needed of the OTEL_* variables beside the exporter, which
// reads them itself.
type settings struct {
	endpoint *url.URL
	timeout  time.Duration
	tls      *tls.Config
}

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

// settings fails on a value that the exporter would pass over, to send spans some
// other way than was asked. The endpoint and the headers may hold keys, so no error
// quotes them.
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
		s.timeout = cmp.Or(time.Duration(milliseconds)*time.Millisecond, time.Hour)
	}
	s.endpoint, err = url.Parse(cmp.Or(e.otlp("ENDPOINT"), "http://localhost:4318"))
	if err != nil || s.endpoint.Host == "" || s.endpoint.Scheme != "http" && s.endpoint.Scheme != "https" {
		return s, errors.New("the OTLP endpoint is not a URL such as http://collector:4318")
	}
	if !validHeaders(e.otlp("HEADERS")) {
		return s, errors.New("the OTLP headers are not a list such as name=value,other=percent%20encoded")
	}
	s.tls, err = e.tlsConfig()
	return s, err
}

func validHeaders(list string) bool {
	for pair := range strings.SplitSeq(list, ",") {
		name, value, ok := strings.Cut(pair, "=")
		_, err := url.PathUnescape(value)
		if strings.TrimSpace(pair) != "" && (!ok || err != nil || !httpguts.ValidHeaderFieldName(strings.TrimSpace(name))) {
			return false
		}
	}
	return true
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
