package ir

import "github.com/tenon-ml/tenon/internal/base/dtype"

// Fourier is a kind of Fourier transform. The inverse ones divide by the length.
type Fourier struct {
	Length  int
	Inverse bool
	Real    bool // the signal is real, and the spectrum has only its first Length/2+1 terms
}

func (t Fourier) appendKey(key []byte) []byte {
	return appendNumbers(key, t.Length, flag(t.Inverse), flag(t.Real))
}

// Terms returns the lengths of a transform's argument and of its result.
func (t Fourier) Terms() (in, out int) {
	switch {
	case !t.Real:
		return t.Length, t.Length
	case t.Inverse:
		return t.Length/2 + 1, t.Length
	}
	return t.Length, t.Length/2 + 1
}

// NewFFT transforms x along its last axis. A real inverse ignores the imaginary
// parts that a real signal's spectrum cannot have.
//
// A NaN or an infinity in a line reaches the first term of its result. Unless that term is finite, all
// become NaN, since which of the others stay finite would depend on how a back end divides the work.
func NewFFT(x *Node, t Fourier) *Node {
	in, out := t.Terms()
	require(t.Length > 0 && x.Rank() > 0 && x.Dims[x.Rank()-1] == in, FFT, "wrong length")
	part := x.DType.Part()
	require((part == dtype.F32 || part == dtype.F64) && (x.DType == part) == (t.Real && !t.Inverse), FFT, "wrong type")
	def := Def{Op: FFT, DType: ComplexOf(part), Dims: Resized(x.Dims, x.Rank()-1, out), Attrs: t}
	if t.Real && t.Inverse {
		def.DType = part
	}
	return sized(def, x)
}

// Fourier returns the argument of NewFFT.
func (d *Def) Fourier() Fourier { return d.Attrs.(Fourier) }

// ComplexOf returns the complex type that holds a float or complex one.
func ComplexOf(dt dtype.DType) dtype.DType {
	if dt.Part() == dtype.F64 {
		return dtype.C128
	}
	return dtype.C64
}
