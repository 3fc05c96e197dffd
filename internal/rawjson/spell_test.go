package rawjson_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/toolberth/toolberth/internal/rawjson"
)

func TestSpellShowsEveryCharacterAndKeepsTheValue(t *testing.T) {
	for given, want := range map[string]string{
		"{\n \"n\": 9007199254740993, \"a\": \"é 日本 😀\"}":    "{\n \"n\": 9007199254740993, \"a\": \"é 日本 😀\"}",
		"\"\x7f\u0085\u00ad\u200b\u200d\u202e\u2066\ufeff\"": `"\u007f\u0085\u00ad\u200b\u200d\u202e\u2066\ufeff"`,
		"\"\u00a0\u2003\u3000\u2028\u2800\u3164\u034f\"":     `"\u00a0\u2003\u3000\u2028\u2800\u3164\u034f"`,
		"{\"\ufe0f\u180b\":\"\U000e0041\U000e0100\ue000\"}":  `{"\ufe0f\u180b":"\udb40\udc41\udb40\udd00\ue000"}`,
		`"\u0064rop \u65e5 \ud83d\ude00"`:                    `"drop 日 😀"`,
		`"\\u0064 \u0022 \u005c \n \u001b \ud83d \u202E"`:    `"\\u0064 \u0022 \u005c \n \u001b \ud83d \u202E"`,
	} {
		got := rawjson.Spell(given)
		var before, after any
		if got != want || json.Unmarshal([]byte(given), &before) != nil || json.Unmarshal([]byte(got), &after) != nil || !reflect.DeepEqual(before, after) {
			t.Errorf("%+q is spelled %+q, want %+q", given, got, want)
		}
	}
}

func TestSpellTextWritesGosEscapes(t *testing.T) {
	const text = "é\\\"\n\x1b\x7f\u0085\ufe01\U000e0100\ufffd\xff"
	if got, want := rawjson.SpellText(text), `é\"\n\x1b\x7f\u0085\ufe01\U000e0100\ufffd\xff`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := rawjson.SpellTextBut("\n\t\xff", "\n\ufffd"), "\n\\t\ufffd"; got != want {
		t.Errorf("got %+q, want %+q", got, want)
	}
}
