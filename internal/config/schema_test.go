package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/toolberth/toolberth/internal/config/own"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	data, err := os.ReadFile("../../docs/config.schema.json")
	must(t, err)
	var schema jsonschema.Schema
	must(t, json.Unmarshal(data, &schema))
	return &schema
}

func TestSchemaAndManualNameEveryOwnKey(t *testing.T) {
	t.Parallel()
	equal(t, "keys", slices.Sorted(maps.Keys(loadSchema(t).Defs["server"].Properties)), slices.Sorted(slices.Values(own.Keys)))
	manual, err := os.ReadFile("../../docs/config.md")
	must(t, err)
	for _, word := range append(Dialects(), own.Keys...) {
		if !strings.Contains(string(manual), "`"+word+"`") {
			t.Errorf("docs/config.md does not mention %s", word)
		}
	}
}

// Every value is tried under every key. The schema describes the usual way to
// write a value, so the reader may differ only by forgiving a lone scalar where
// a list belongs, a number for a boolean, or an empty list for an object.
func TestSchemaAndReaderAgree(t *testing.T) {
	t.Parallel()
	schema := loadSchema(t)
	resolved, err := schema.Resolve(nil)
	must(t, err)
	values := []string{
		`true`, `false`, `-1`, `0`, `2.5`, `7`, `1e12`, `"soon"`, `"20s"`, `"0s"`, `"-5s"`, `"8MiB"`, `"0MiB"`, `"8XB"`,
		`"caller"`, `"fleet"`, `"session"`, `"hold"`, `"allow"`, `"2025-06-18"`, `["a"]`, `[]`, `[["a"]]`, `{}`, `{"a": "b"}`, `{"a": []}`,
		`{"cert": "absent"}`, `{"callbackPort": 80}`, `{"callbackPort": 70000}`, `{"grant": "password"}`, `{"grant": "client_credentials"}`,
		`{"grant": "client_credentials", "clientId": "a", "clientSecret": "b"}`,
		`"always"`, `"on-use"`, `"project"`,
		`"all"`, `"elicitation"`,
		`"personal"`, `"shared"`,
	}
	for key, property := range schema.Defs["server"].Properties {
		accepted := 0
		for _, value := range values {
			content := fmt.Sprintf(`{"mcpServers": {"s": {"url": "https://h.test", %q: %s}}}`, key, value)
			var instance any
			must(t, json.Unmarshal([]byte(content), &instance))
			server := load(t, "c.json", content).Servers[0]
			bySchema, byReader := resolved.Validate(instance) == nil, server.Spec.Invalid == ""
			forgiven := property.Ref == "#/$defs/strings" && !strings.ContainsAny(value, "[{") ||
				value == "0" && (property.Type == "boolean" || key == "oauth" || key == "interactive" || key == "sandbox") ||
				value == "[]" && (property.Ref == "#/$defs/table" || key == "tls" || key == "oauth")
			if bySchema != byReader && (bySchema || !forgiven) {
				t.Errorf("%s: %s: valid by the schema: %t; the reader says %q", key, value, bySchema, server.Spec.Invalid)
			}
			if bySchema && !strings.Contains(fmt.Sprint(server.Notes), "is ignored") {
				accepted++
			}
		}
		if accepted == 0 {
			t.Errorf("no value of %s was read", key)
		}
	}
}
