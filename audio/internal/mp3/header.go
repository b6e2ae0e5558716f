// Package mp3 decodes the frames of MPEG-1, MPEG-2 and MPEG-2.5 Layer III into mono samples.
package mp3

const (
	HeaderBytes = 4
	lines       = 576 // of a granule's spectrum, and so its samples
)

// A Header is the first four bytes of a frame.
type Header uint32

func (h Header) field(shift, bits int) int { return int(h >> shift & (1<<bits - 1)) }

func (h Header) isMPEG1() bool { return h.field(19, 2) == 3 }

// Layer returns 1, 2 or 3, or 0 if this is no header.
func (h Header) Layer() int {
	if h>>21 != 0x7ff || h.field(19, 2) == 1 || h.field(12, 4) == 15 || h.field(10, 2) == 3 {
		return 0
	}
	return (4 - h.field(17, 2)) % 4
}

// Valid reports whether the frame is of Layer III and states its bit rate. The other methods need that.
func (h Header) Valid() bool { return h.Layer() == 3 && h.field(12, 4) != 0 }

func (h Header) Rate() int {
	return [3]int{44100, 48000, 32000}[h.field(10, 2)] / [4]int{4, 0, 2, 1}[h.field(19, 2)]
}

func (h Header) Samples() int {
	if h.isMPEG1() {
		return 2 * lines
	}
	return lines
}

// Bytes returns the size of the whole frame.
func (h Header) Bytes() int {
	kilobits := [15]int{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}
	if h.isMPEG1() {
		kilobits = [15]int{0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}
	}
	return h.Samples()/8*1000*kilobits[h.field(12, 4)]/h.Rate() + h.field(9, 1)
}

func (h Header) channels() int {
	if h.field(6, 2) == 3 {
		return 1
	}
	return 2
}

func (h Header) usesMidSide() bool   { return h.field(6, 2) == 1 && h.field(5, 1) == 1 }
func (h Header) usesIntensity() bool { return h.field(6, 2) == 1 && h.field(4, 1) == 1 }

// sideStart is past the checksum, if there is one.
func (h Header) sideStart() int { return HeaderBytes + 2*(1-h.field(16, 1)) }

// SideBytes returns the size of the side information.
func (h Header) SideBytes() int {
	if h.isMPEG1() {
		return [3]int{1: 17, 2: 32}[h.channels()]
	}
	return [3]int{1: 9, 2: 17}[h.channels()]
}
