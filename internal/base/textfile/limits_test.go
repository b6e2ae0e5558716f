package textfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJSONLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, want := range map[string]string{
		nested(mostNesting):     "",
		nested(mostNesting + 1): "deeper than the limit of 100",
		`["\\", "\"` + strings.Repeat("[", 2*mostNesting) + `"]`: "",
		"[" + strings.Repeat("0,", mostValues) + "0]":            "limit of 8388608 values",
	} {
		err := UnmarshalJSON([]byte(text), new(json.RawMessage))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", text, err, want)
		}
	}
}

func TestAHugeFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.json")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, largestFile+1); err != nil {
		t.Fatal(err)
	}
	_, textErr := ReadText(path)
	for _, err := range []error{textErr, ReadJSON(path, new(any))} {
		if err == nil || !strings.Contains(err.Error(), "huge.json: the text takes more than the limit of 256 MiB") {
			t.Errorf("got %v", err)
		}
	}
}
