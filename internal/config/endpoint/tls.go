package endpoint

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
)

// ReadTLS reads the files that the key tls names. It returns nil if there are none.
func ReadTLS(r *field.Reader, x *expand.Expander, f field.Field) *events.TLS {
	keys := r.Keys(f)
	defer keys.Finish()
	ca, cert, key := keys.Take("ca"), keys.Take("cert"), keys.Take("key")
	before := len(r.Faults)
	t := events.TLS{CA: pem(r, x, ca), Cert: pem(r, x, cert), Key: pem(r, x, key)}
	if len(r.Faults) > before {
		return nil
	}
	if ca.Set() && !x509.NewCertPool().AppendCertsFromPEM([]byte(t.CA)) {
		r.Fail(ca, "names a file with no PEM certificate in it")
	}
	if cert.Set() != key.Set() {
		r.Fail(f, `needs "cert" and "key" together`)
	} else if _, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key)); cert.Set() && err != nil {
		r.Fail(f, "needs a PEM certificate and its own unencrypted key: %v", err)
	}
	if t == (events.TLS{}) {
		return nil
	}
	return &t
}

func pem(r *field.Reader, x *expand.Expander, f field.Field) string {
	if !f.Set() {
		return ""
	}
	path := x.Text(f)
	if strings.Contains(path, "-----BEGIN") {
		r.Fail(f, "must be the path of a PEM file, not its text")
		return ""
	}
	text, _ := x.ReadFile(f, path)
	return text
}
