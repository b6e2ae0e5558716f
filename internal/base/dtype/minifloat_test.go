package dtype

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"math"
	"os"
	"testing"
)

// checksumsFile is the output of tools/reference/minifloat_checksums.py.
const checksumsFile = "testdata/minifloats.json"

func eachMinifloat(t *testing.T, test func(t *testing.T, d DType, m *Minifloat)) {
	for d := F8E4M3FN; d <= F16; d++ {
		t.Run(d.String(), func(t *testing.T) { test(t, d, d.Minifloat()) })
	}
}

func checksum(count int, value func(i int) float64) uint32 {
	data := make([]byte, 0, 4*count)
	for i := range count {
		bits := uint32(0x7fc00000)
		if v := value(i); !math.IsNaN(v) {
			bits = math.Float32bits(float32(v))
		}
		data = binary.LittleEndian.AppendUint32(data, bits)
	}
	return crc32.ChecksumIEEE(data)
}

func TestMinifloatsMatchMLDtypes(t *testing.T) {
	var want map[string]struct{ Decode, Encode uint32 }
	text, err := os.ReadFile(checksumsFile)
	if err == nil {
		err = json.Unmarshal(text, &want)
	}
	if err != nil {
		t.Fatal(err)
	}
	eachMinifloat(t, func(t *testing.T, d DType, m *Minifloat) {
		if checksum(1<<d.Bits(), func(i int) float64 { return m.Decode(uint16(i)) }) != want[d.String()].Decode {
			t.Error("some pattern decodes to another value")
		}
		rounded := func(i int) float64 {
			return d.Round(float64(math.Float32frombits(uint32(i/3)<<12 + [...]uint32{0, 1, 0xfff}[i%3])))
		}
		if !testing.Short() && checksum(3<<20, rounded) != want[d.String()].Encode {
			t.Error("some float32 rounds to another value")
		}
	})
}

// A float64 just off a tie would become the tie itself on its way through float32.
func TestEncodeRoundsOnceToEven(t *testing.T) {
	eachMinifloat(t, func(t *testing.T, d DType, m *Minifloat) {
		for below := uint16(0); below+1 < 1<<(d.Bits()-1) && m.Decode(below+1) < math.Inf(1); below++ {
			tie := (m.Decode(below) + m.Decode(below+1)) / 2
			for v, want := range map[float64]uint16{
				m.Decode(below):                  below,
				math.Nextafter(tie, 0):           below,
				tie:                              below + below%2,
				math.Nextafter(tie, math.Inf(1)): below + 1,
			} {
				if got := m.Encode(v); got != want || m.Decode(m.Encode(-v)) != -m.Decode(want) {
					t.Fatalf("±%v encodes as %#x and %#x, want %#x and its negation", v, got, m.Encode(-v), want)
				}
			}
		}
	})
}

func TestEncodeBeyondTheRangeOfFloat32(t *testing.T) {
	eachMinifloat(t, func(t *testing.T, d DType, m *Minifloat) {
		for _, v := range []float64{1e39, -1e300, math.MaxFloat64} {
			if got, want := m.Encode(v), m.Encode(v*math.Inf(1)); got != want {
				t.Errorf("%v encodes as %#x, but infinity as %#x", v, got, want)
			}
		}
		for _, v := range []float64{1e-46, -1e-300, math.SmallestNonzeroFloat64} {
			if got := d.Round(v); got != 0 {
				t.Errorf("%v rounds to %v, want 0", v, got)
			}
		}
	})
}

// The rewriter drops a cast that widens, so each must lose nothing.
func TestWideningKeepsEveryValue(t *testing.T) {
	eachMinifloat(t, func(t *testing.T, d DType, m *Minifloat) {
		for wide := F8E4M3FN; wide <= F64; wide++ {
			for i := 0; d.WidensTo(wide) && i < 1<<d.Bits(); i++ {
				if v := m.Decode(uint16(i)); !math.IsNaN(v) && math.Float64bits(wide.Round(v)) != math.Float64bits(v) {
					t.Fatalf("%v does not hold %v", wide, v)
				}
			}
		}
	})
	for d := I4; d <= U64; d++ {
		for wide := I4; wide <= U64; wide++ {
			holds := wide != d && wide.Lowest() <= d.Lowest() && wide.Highest() >= d.Highest()
			if d.WidensTo(wide) != holds {
				t.Errorf("%v.WidensTo(%v) is %v", d, wide, !holds)
			}
		}
	}
}
