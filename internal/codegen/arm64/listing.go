package arm64

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// List implements vm.Target. A branch has its distance in bytes.
func (t *target) List() []string {
	texts := map[int]string{}
	t.assemble(texts)
	var lines []string
	for _, at := range slices.Sorted(maps.Keys(texts)) {
		lines = append(lines, texts[at])
	}
	return lines
}

// spell returns an instruction as an assembler writes it.
func (f *form) spell(o operands) string {
	return strings.NewReplacer(
		"{d}", strconv.Itoa(o.d), "{n}", strconv.Itoa(o.n), "{m}", strconv.Itoa(o.m), "{a}", strconv.Itoa(o.a),
		"{I}", strconv.Itoa(o.immediate),
	).Replace(f.text)
}
