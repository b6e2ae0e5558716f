//go:build integration

package amd64

import (
	"encoding/hex"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/atomicfile"
)

var update = flag.Bool("update", false, "rewrite the listing from objdump")

// disassemble returns the instructions into which objdump divides some code.
func disassemble(t *testing.T, samples []sample) (read []sample) {
	t.Helper()
	var code []byte
	for _, s := range samples {
		var err error
		code, err = hex.AppendDecode(code, []byte(s.hex))
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "objdump", "-D", "-w", "-b", "binary", "-m", "i386:x86-64",
		"-M", "intel", path).Output()
	if err != nil {
		t.Fatalf("this test needs an objdump that knows x86-64: %v", err)
	}
	for line := range strings.Lines(string(output)) {
		if columns := strings.Split(line, "\t"); len(columns) == 3 {
			text, _, _ := strings.Cut(strings.NewReplacer("{evex}", "", "{vex}", "").Replace(columns[2]), "#")
			read = append(read, sample{
				strings.ReplaceAll(columns[1], " ", ""), strings.Join(strings.Fields(text), " "),
			})
		}
	}
	return read
}

func TestObjdumpGivesTheListing(t *testing.T) {
	var listing strings.Builder
	for _, s := range disassemble(t, samples()) {
		fmt.Fprintf(&listing, "%-26s %s\n", s.hex, s.text)
	}
	if *update {
		if err := atomicfile.Write(listingPath, func(w io.Writer) error {
			_, err := io.WriteString(w, listing.String())
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(listingPath); err != nil || string(stored) != listing.String() {
		t.Errorf("%s is not what objdump gives (error %v); run with -update and read the difference", listingPath, err)
	}
}

func TestObjdumpReadsTheAddressings(t *testing.T) {
	for _, c := range addressings {
		want := sample{c.hex, c.text}
		if read := disassemble(t, []sample{want}); len(read) != 1 || read[0] != want {
			t.Errorf("got %v, want %v", read, want)
		}
	}
}
