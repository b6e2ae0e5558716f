package arm64

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
)

// The listing has objdump's reading of each sample. After adding a form, run
//
//	go test -tags integration ./internal/codegen/arm64 -run Objdump -update
const listingPath = "testdata/listing.txt"

// sample is one instruction and its text, in which numbers are decimal and a branch has its distance.
type sample struct {
	word uint32
	text string
}

// samples has each form with the least and the greatest immediate that it takes.
func samples() (all []sample) {
	for _, f := range forms {
		for _, immediate := range immediatesOf(f) {
			o := operands{immediate: immediate}
			for name, place := range map[string]struct {
				field  *int
				number int
			}{"{d}": {&o.d, 25}, "{n}": {&o.n, 18}, "{m}": {&o.m, 29}, "{a}": {&o.a, 23}} {
				if strings.Contains(f.text, name) {
					*place.field = place.number
				}
			}
			all = append(all, sample{f.encode(o), f.spell(o)})
		}
	}
	return all
}

func immediatesOf(f *form) []int {
	name, _, _ := strings.Cut(f.text, " ")
	switch {
	case f.immediate == nil:
		return []int{0}
	case f.unit != 0:
		return []int{f.unit, 4095 * f.unit}
	case name == "ld1" || name == "st1" || name == "dup":
		_, lane, _ := strings.Cut(f.text, "}[")
		bytes := 4
		if lane != "" {
			bytes = 1 << strings.IndexByte("bhsd", f.text[len(f.text)-len(lane)-len("b}[")])
		}
		return []int{1, vectorBytes/bytes - 1}
	case f == addScalar || f == shl.of(8) || f == ushr.of(8):
		return []int{1, 63}
	}
	return map[string][]int{
		"mov": {1, 65535}, "movk": {1, 65535}, "add": {1, 4095}, "sub": {1, 4095},
		"adr": {4, 1<<20 - 4}, "cbz": {-1 << 20, 1<<20 - 4}, "cbnz": {-1 << 20, 1<<20 - 4}, "b": {-1 << 27, 1<<27 - 4},
		"ldur": {-256, 255}, "stur": {-256, 255}, "prfum": {-256, 255}, "ldp": {-1024, 1008}, "stp": {-1024, 1008},
		"shl": {1, 31}, "ushr": {1, 31}, "sshr": {1, 31}, "sri": {1, 31}, "ext": {1, 15},
	}[name]
}

func readListing(t *testing.T) map[uint32]string {
	t.Helper()
	data, err := os.ReadFile(listingPath)
	if err != nil {
		t.Fatal(err)
	}
	listing := map[uint32]string{}
	for line := range strings.Lines(string(data)) {
		var word uint32
		if _, err := fmt.Sscanf(line, "%x", &word); err != nil {
			t.Fatal(err)
		}
		listing[word] = strings.TrimSpace(line[8:])
	}
	return listing
}

func TestEveryFormEncodesAsItsText(t *testing.T) {
	for _, f := range forms {
		if len(immediatesOf(f)) == 0 {
			t.Errorf("immediatesOf has nothing for %s", f.text)
		}
	}
	listing := readListing(t)
	for _, s := range samples() {
		if text, ok := listing[s.word]; !ok {
			t.Errorf("%s encodes as %08x, which %s lacks; see forms_test.go for how to add a new form", s.text,
				s.word, listingPath)
		} else if text != s.text {
			t.Errorf("%s encodes as %08x, which is %s", s.text, s.word, text)
		}
	}
}

func wordsOf(code []byte) (words []uint32) {
	for ; len(code) > 0; code = code[instrBytes:] {
		words = append(words, binary.LittleEndian.Uint32(code))
	}
	return words
}
