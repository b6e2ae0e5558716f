//go:build integration

package arm64

import (
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/atomicfile"
)

var update = flag.Bool("update", false, "rewrite the listing from objdump")

var (
	objdumpLine = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t([0-9a-f]{8}) \t(\S+)\t?([^\t\n]*)`)
	hexadecimal = regexp.MustCompile(`#?0x[0-9a-f]+`)
)

// disassemble returns objdump's lines for some instructions, in the manner of a sample's text.
func disassemble(t *testing.T, samples []sample) string {
	t.Helper()
	var code []byte
	for _, s := range samples {
		code = binary.LittleEndian.AppendUint32(code, s.word)
	}
	path := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "aarch64-linux-gnu-objdump", "-D", "-b", "binary", "-m",
		"aarch64", path).Output()
	if err != nil {
		t.Fatalf("this test needs Debian's binutils-aarch64-linux-gnu: %v", err)
	}
	var listing strings.Builder
	for _, line := range objdumpLine.FindAllStringSubmatch(string(output), -1) {
		address, _ := strconv.ParseUint(line[1], 16, 64)
		operands := hexadecimal.ReplaceAllStringFunc(line[4], func(number string) string {
			digits, isImmediate := strings.CutPrefix(number, "#")
			value, _ := strconv.ParseUint(digits, 0, 64)
			if isImmediate {
				return fmt.Sprint("#", value)
			}
			return fmt.Sprint(int64(value - address))
		})
		fmt.Fprintln(&listing, line[2], strings.TrimSpace(line[3]+" "+operands))
	}
	return listing.String()
}

func TestObjdumpGivesTheListing(t *testing.T) {
	listing := disassemble(t, samples())
	if *update {
		if err := atomicfile.Write(listingPath, func(w io.Writer) error {
			_, err := io.WriteString(w, listing)
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(listingPath); err != nil || string(stored) != listing {
		t.Errorf("%s is not what objdump gives (error %v); run with -update and read the difference", listingPath, err)
	}
}
