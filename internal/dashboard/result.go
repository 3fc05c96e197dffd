package dashboard

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// maxBlocks bounds the images of one result, and the blocks that are only named.
	maxBlocks = 20
	// maxImageBytes bounds one result's images together, as base64.
	maxImageBytes = 12 << 20
)

// callResult is a tool's result as the page shows it.
type callResult struct {
	Text string `json:"text,omitempty"`
	// Images are data URLs.
	Images []string `json:"images,omitempty"`
	// Others names the blocks that only the JSON has.
	Others    []string `json:"others,omitempty"`
	JSON      string   `json:"json"`
	IsError   bool     `json:"isError,omitempty"`
	StateLost bool     `json:"stateLost,omitempty"`
	Millis    float64  `json:"ms"`
}

func newCallResult(result client.Result, took time.Duration) callResult {
	shown := callResult{
		Text: clip(result.Text(), maxShown), JSON: clip(indent(result.JSON), maxShown),
		IsError: result.IsError(), StateLost: result.StateLost, Millis: took.Seconds() * 1000,
	}
	room := maxImageBytes
	for _, block := range rawjson.View(result.JSON).Get("content").Array() {
		kind := block.Get("type").Str
		if kind == "text" {
			continue
		}
		data := cmp.Or(block.Get("data").Str, block.Get("resource.blob").Str)
		switch media := imageType(data); {
		case media != "" && len(data) <= room && len(shown.Images) < maxBlocks:
			room -= len(data)
			shown.Images = append(shown.Images, "data:"+media+";base64,"+data)
		case len(shown.Others) < maxBlocks:
			what := cmp.Or(block.Get("uri").Str, block.Get("resource.uri").Str, block.Get("mimeType").Str)
			shown.Others = append(shown.Others, clip(fmt.Sprintf("%s (%s)", kind, cmp.Or(what, "no type")), maxLine))
		}
	}
	return shown
}

// imageType returns the media type of base64 data that holds only pixels, or else "". It goes by
// the bytes and not by the server's word. SVG is left out, since it can hold scripts and links.
func imageType(data string) string {
	var start [48]byte
	n, _ := base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)).Read(start[:]) // too little is no image
	media := http.DetectContentType(start[:n])
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp"}, media) {
		return ""
	}
	return media
}
