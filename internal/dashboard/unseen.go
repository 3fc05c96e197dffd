package dashboard

import (
	"fmt"
	"net/http"
	"sync"
	"unicode"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// unseenModule is the page's pattern of the characters that do not show. It is made from
// [rawjson.Shows], so that the page and the commands spell out the same ones.
var unseenModule = sync.OnceValue(func() []byte {
	module := []byte(`export const unseen = /\r(?!\n)|[^\t\n\r`)
	for first := rune(0); first <= unicode.MaxRune; first++ {
		if !rawjson.Shows(first) {
			continue
		}
		last := first
		for rawjson.Shows(last + 1) {
			last++
		}
		module = fmt.Appendf(module, `\u{%x}-\u{%x}`, first, last)
		first = last
	}
	return append(module, "]/gu;\n"...)
})

func serveUnseen(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", mediaTypes[".js"])
	_, _ = w.Write(unseenModule()) // it fails only if the viewer has gone
}
