package npy_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/npy"
)

// stringsFile is what NumPy saves for a 2×2 array of strings of up to two characters.
func stringsFile(descr, order, data string) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (2, 2), }", descr, order)
	return fmt.Appendf(nil, "\x93NUMPY\x01\x00\x76\x00%-117s\n%s", header, strings.ReplaceAll(data, ".", "\x00"))
}

func TestStrings(t *testing.T) {
	usual := stringsFile("<U2", "False", "a...b...\xe9...............c.......")
	const want = `["ab" "é" "" "c"] [2 2]`
	for _, c := range []struct {
		file []byte
		want string
	}{
		{usual, want},
		{stringsFile(">U2", "True", "...a...b...........\xe9.......c...."), want},
		{usual[:len(usual)-1], "cut off"},
		{stringsFile("|O", "False", ""), "astype(str)"},
		{stringsFile("<f4", "False", "................"), "not an array of strings"},
	} {
		path := filepath.Join(t.TempDir(), "a.npy")
		if err := os.WriteFile(path, c.file, 0o666); err != nil {
			t.Fatal(err)
		}
		texts, sizes, err := npy.LoadStrings(path)
		if got := fmt.Sprintf("%q %v %v", texts, sizes, err); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	var written bytes.Buffer
	err := npy.WriteStrings(&written, []string{"ab", "é", "", "c"}, []int{2, 2})
	if err != nil || !bytes.Equal(written.Bytes(), usual) {
		t.Errorf("wrote %q, %v", written.Bytes(), err)
	}
	if npy.WriteStrings(&written, []string{"\xff"}, nil) == nil || npy.WriteStrings(&written, nil, []int{1}) == nil {
		t.Error("what NumPy cannot hold was written")
	}
}
