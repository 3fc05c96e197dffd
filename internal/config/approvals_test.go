package config

import (
	"strings"
	"testing"
)

func TestApprovalsThatCannotWorkMakeTheEntryInvalid(t *testing.T) {
	for approvals, want := range map[string]string{
		`{"timeout": 60, "webhook": {"url": "https://example.com", "secret": "CANARY-of-enough-bytes"}}`: "",
		`true`:           "must be an object",
		`{"timeout": 0}`: "above zero",
		`{"webhook": {"url": "https://example.com"}}`:                                         `"secret"`,
		`{"webhook": {"url": "example.com", "secret": "CANARY-of-enough-bytes"}}`:             "must be a URL",
		`{"webhook": {"url": "https://example.com", "secret": "CANARY"}}`:                     "16 bytes",
		`{"webhook": {"url": "https://example.com", "secret": "whsec_CANARY is not base64"}}`: "base64",
	} {
		spec := Entry("s", []byte(`{"url": "https://example.com", "approvals": `+approvals+`}`), "/", Options{}).Spec
		if !strings.Contains(spec.Invalid, want) || want == "" && (spec.Invalid != "" || spec.Approvals == nil) || strings.Contains(spec.Invalid, "CANARY") {
			t.Errorf("%s is invalid because %q, want %q", approvals, spec.Invalid, want)
		}
	}
}
