package amd64

import (
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// The listing has objdump's reading of each sample. After adding a form, run
//
//	go test -tags integration ./internal/codegen/amd64 -run Objdump -update
const listingPath = "testdata/listing.txt"

// What the processor allows of a form, by its name.
var (
	onlyEVEX     = regexp.MustCompile(`^(vmovdqu8|vblendm|vpmov[dq][bwd]$|vshuff32x4|vprol|vpermt2|vdpbf16)`)
	onlyVEX      = regexp.MustCompile(`^(vblendv|vblendps|vperm2f128|vtest)`)
	onlyOnePiece = regexp.MustCompile(`^(vmov[dq]$|vpinsr|vpextr)`)
	onlyWide     = regexp.MustCompile(`^(vpermps|vperm2f128|vshuff32x4|vinsertf128|vextractf128)`)
	// These may also take a scalar register, which no sample has.
	onlyMemory      = regexp.MustCompile(`^(lea|prefetch|kmov|vmovnt|vmov[dq]$|vpinsr|vpextr)`)
	onlyRegisters   = regexp.MustCompile(`^k(and|or|xor)`)
	comparesToMask  = regexp.MustCompile(`^vp?cmp`)
	namesUnderEVEX  = strings.NewReplacer("vround", "vrndscale", "f128", "f32x4")
	namesOfFused    = strings.NewReplacer("ps", "132ps", "pd", "132pd")
	operandWidths   = regexp.MustCompile(`[A-Z]+ PTR |[xyz](mm)`)
	sampleImmediate = byte(0x21)
)

// sample is one instruction, and its text with vector registers of any width as mm.
type sample struct{ hex, text string }

func samples() (all []sample) {
	eachSample(func(s sample, _ string) { all = append(all, s) })
	return all
}

// eachSample also gives each as a kernel's listing spells it.
func eachSample(visit func(s sample, listed string)) {
	for _, f := range forms {
		for _, evex := range []bool{false, true} {
			if evex && (f.legacy || f.alwaysVEX || onlyVEX.MatchString(f.name)) ||
				!evex && onlyEVEX.MatchString(f.name) {
				continue
			}
			narrowest, widest := widthsOf(f, evex)
			if !onlyMemory.MatchString(f.name) {
				visit(newSample(f, evex, narrowest, false))
			}
			if !onlyRegisters.MatchString(f.name) {
				visit(newSample(f, evex, widest, true))
			}
		}
	}
}

func widthsOf(f *form, evex bool) (narrowest, widest int) {
	narrowest, widest = 16, 32
	if evex {
		widest = 64
	}
	switch {
	case f.alwaysVEX && f.layout == rvm:
		return 32, 32
	case f.legacy || f.alwaysVEX || onlyOnePiece.MatchString(f.name):
		return 16, 16
	case onlyWide.MatchString(f.name):
		return 32, widest
	}
	return narrowest, widest
}

// newSample uses registers whose numbers need every extra bit, and a displacement that EVEX may scale.
func newSample(f *form, evex bool, width int, memory bool) (_ sample, listed string) {
	o := operands{
		reg: 9, vvvv: 2, rm: 12, base: 13, index: 10, scale: 4, disp: 64, width: width, immediate: sampleImmediate,
	}
	name, register := f.name, func(number int) string { return fmt.Sprint("mm", number) }
	switch {
	case f.legacy:
		register = func(number int) string { return scalarNames[number] }
	case f.alwaysVEX:
		o.reg, o.rm, register = 1, 7, func(number int) string { return fmt.Sprint("k", number) }
	case evex:
		o.reg, o.vvvv, o.rm, name = 25, 18, 28, namesUnderEVEX.Replace(name)
	}
	r, v, rOrM := register(o.reg), register(o.vvvv), register(o.rm)
	if evex && comparesToMask.MatchString(name) {
		o.reg, r = 3, "k3"
	}
	if memory {
		o.rm, rOrM = inMemory, "[r13+r10*4+0x40]"
	}
	if evex && f.zeroing {
		o.predicate, r = 5, r+"{k5}{z}"
	}
	fields := map[layout][]string{
		rvm: {r, v, rOrM}, fused: {r, v, rOrM}, accumulates: {r, v, rOrM},
		rvmr: {r, v, rOrM, register(int(sampleImmediate >> 4))},
		rm:   {r, rOrM}, rInM: {r, rOrM}, mr: {rOrM, r}, m: {rOrM},
	}[f.layout]
	switch {
	case f.layout == fused:
		name = namesOfFused.Replace(name)
	case f.layout == m:
		o.reg = f.digit
	case f == test:
		fields = []string{rOrM, r}
	case len(fields) == 2:
		o.vvvv = 0
	}
	if f.immediate {
		fields = append(fields, fmt.Sprintf("%#x", sampleImmediate))
	}
	code, _ := encode(nil, f, f.opcode, evex, &o)
	return sample{hex.EncodeToString(code), name + " " + strings.Join(fields, ",")}, f.text(0, evex, &o)
}

func readListing(t *testing.T) map[string]string {
	t.Helper()
	data, err := os.ReadFile(listingPath)
	if err != nil {
		t.Fatal(err)
	}
	listing := map[string]string{}
	for line := range strings.Lines(string(data)) {
		code, text, _ := strings.Cut(line, " ")
		listing[code] = strings.TrimSpace(text)
	}
	return listing
}

func TestEveryFormEncodesAsItsText(t *testing.T) {
	listing := readListing(t)
	for _, s := range samples() {
		if text, ok := listing[s.hex]; !ok {
			t.Errorf("%s encodes as %s, which %s lacks; see forms_test.go for how to add a new form", s.text,
				s.hex, listingPath)
		} else if operandWidths.ReplaceAllString(text, "$1") != s.text {
			t.Errorf("%s encodes as %s, which is %s", s.text, s.hex, text)
		}
	}
}

func TestEveryFormIsListedAsObjdumpReadsIt(t *testing.T) {
	listing, sizes := readListing(t), regexp.MustCompile(`[A-Z]+ PTR `)
	eachSample(func(s sample, listed string) {
		if want := strings.ReplaceAll(sizes.ReplaceAllString(listing[s.hex], ""), ",", ", "); listed != want {
			t.Errorf("%s is listed as %s", want, listed)
		}
	})
}
