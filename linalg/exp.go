package linalg

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
	"github.com/tenon-ml/tenon/linalg/internal/routine"
	"github.com/tenon-ml/tenon/linalg/internal/small"
)

// Exp returns the exponential of each square matrix, the sum of aᵏ/k!. A matrix with NaN or an infinity gives NaN.
func Exp(a tenon.Tensor) tenon.Tensor {
	if err := checkSquare("Exp", a); err != nil {
		return tenon.Failed("Exp", err)
	}
	return exponential(a)
}

// exponential takes a matrix, or a matrix and a direction for the exponential's derivative along that.
func exponential(args ...tenon.Tensor) tenon.Tensor {
	return apply("Exp", expRoutine, args, args[0].SymbolicShape())[0]
}

var expRoutine routine.Routine

func init() {
	expRoutine = routine.New(routine.Definition{
		F32: runExp[float32], F64: runExp[float64], Pull: pullExp, Decompose: decomposeExp,
	})
}

func pullExp(args, _, cotangents []tenon.Tensor) []tenon.Tensor {
	a, g := transposed(args[0]), cotangents[0]
	if len(args) == 1 {
		return []tenon.Tensor{exponential(a, g)}
	}
	// A function of a block triangle has its derivative along the corner in that corner.
	n, zeros := a.Size(-1), tenon.Full(a.SymbolicShape(), 0)
	blocks := func(diagonal, corner tenon.Tensor) tenon.Tensor {
		return tenon.Concat(-2, tenon.Concat(-1, diagonal, corner), tenon.Concat(-1, zeros, diagonal))
	}
	// The corner must not add to the number of squarings.
	shift := exponentOf(tenon.StopGradient(args[1]).MaxAbs(-2, -1, tenon.Keep))
	second := exponential(blocks(a, timesPowerOfTwo(transposed(args[1]), shift.Neg())), blocks(g, zeros))
	return []tenon.Tensor{timesPowerOfTwo(second.Slice(-2, 0, n).Slice(-1, n, 2*n), shift), exponential(a, g)}
}

// algebra is arithmetic on batches of square matrices.
type algebra[M any] interface {
	// Combine returns the sum of each weight times its term, which is zeros if there are none.
	Combine(weights []float64, terms []M) M
	// AddProduct returns sum + a b, and may overwrite sum.
	AddProduct(sum, a, b M) M
}

// A jet is a matrix, and perhaps its derivative along one direction.
type jet[M any] []M

func (j jet[M]) addProduct(in algebra[M], a, b jet[M]) jet[M] {
	j[0] = in.AddProduct(j[0], a[0], b[0])
	if len(j) > 1 {
		j[1] = in.AddProduct(in.AddProduct(j[1], a[0], b[1]), a[1], b[0])
	}
	return j
}

func (j jet[M]) times(in algebra[M], other jet[M]) jet[M] {
	product := make(jet[M], len(j))
	for i := range product {
		product[i] = in.Combine(nil, nil)
	}
	return product.addProduct(in, j, other)
}

// seriesPowers is how many powers are stored. The series is a polynomial in the last, as in Paterson-Stockmeyer.
const seriesPowers = 4

// reciprocalFactorials returns the series' coefficients, up to where the rest is lost in rounding for a norm of 1.
func reciprocalFactorials(dt tenon.DType) []float64 {
	terms := make([]float64, 5*seriesPowers)
	terms[0] = 1
	for k := 1; k < len(terms); k++ {
		terms[k] = terms[k-1] / float64(k)
	}
	if dt == tenon.F32 {
		return terms[:3*seriesPowers]
	}
	return terms
}

// series returns the exponential of matrices whose norm is at most 1.
func series[M any](in algebra[M], coefficients []float64, identity M, x jet[M]) (sum jet[M]) {
	values, derivatives := []M{identity}, []M(nil)
	power := x
	for range seriesPowers - 1 {
		values, derivatives = append(values, power[0]), append(derivatives, power[1:]...)
		power = power.times(in, x)
	}
	for first := len(coefficients) - seriesPowers; first >= 0; first -= seriesPowers {
		weights := coefficients[first:][:seriesPowers]
		next := jet[M]{in.Combine(weights, values)}
		if len(x) > 1 {
			next = append(next, in.Combine(weights[1:], derivatives))
		}
		if sum != nil {
			next = next.addProduct(in, power, sum)
		}
		sum = next
	}
	return sum
}

// batchAlgebra is an algebra on the CPU. A large matrix is a batch with one lane.
type batchAlgebra[T blas.Float] struct {
	c    *blas.Context
	like small.Batch[T]
}

func (in batchAlgebra[T]) Combine(weights []float64, terms []small.Batch[T]) small.Batch[T] {
	sum := in.like.Like(in.c, in.like.Rows, in.like.Rows)
	clear(sum.Data)
	for i := len(terms) - 1; i >= 0; i-- { // the smallest first
		blas.Axpy(in.c, T(weights[i]), terms[i].Data, sum.Data)
	}
	return sum
}

func (in batchAlgebra[T]) AddProduct(sum, a, b small.Batch[T]) small.Batch[T] {
	if n := sum.Rows; sum.Lanes == 1 {
		blas.Gemm(in.c, 1, blas.RowMajor(a.Data, n, n), blas.RowMajor(b.Data, n, n), 1, blas.RowMajor(sum.Data, n, n))
	} else {
		small.AddProduct(in.c, a, b, sum)
	}
	return sum
}

func runExp[T blas.Float](call *routine.Call) {
	const usualProducts = 10
	n := call.Args[0].Dims[0]
	products, coefficients := usualProducts*n*n*n, reciprocalFactorials(tenon.DType(call.Args[0].DType))
	if small.Takes(call) {
		small.Each(call, products, func(c *blas.Context, args []small.Batch[T]) []small.Batch[T] {
			return exponentiate(c, coefficients, args)[len(args)-1:]
		})
		return
	}
	call.Each(call.Count, blockedCycles[T](call, products), func(c *blas.Context, entry int) {
		args := make([]small.Batch[T], len(call.Args))
		for i, arg := range call.Args {
			args[i] = small.Batch[T]{Groups: 1, Lanes: 1}.Like(c, n, n)
			copy(args[i].Data, routine.Entry[T](arg, entry))
		}
		copy(routine.Entry[T](call.Results[0], entry), exponentiate(c, coefficients, args)[len(args)-1].Data)
	})
}

// exponentiate halves each matrix until its norm is at most 1, and squares the series as often. It overwrites x.
func exponentiate[T blas.Float](c *blas.Context, coefficients []float64, x jet[small.Batch[T]]) jet[small.Batch[T]] {
	in, a := batchAlgebra[T]{c, x[0]}, x[0]
	halvings, scales, most := blas.Alloc[int](c, a.Groups*a.Lanes), a.Like(c, 1, 1), 0
	for matrix, norm := range small.RowNorms(c, a, normScale).Data {
		halvings[matrix], scales.Data[matrix] = halvingsFor(norm)
		most = max(most, halvings[matrix])
	}
	for _, part := range x {
		part.Scale(c, scales)
	}
	identity := a.Like(c, a.Rows, a.Rows)
	identity.SetIdentity()
	result := series[small.Batch[T]](in, coefficients, identity, x)
	for done, spare := 0, x; done < most; done++ {
		for _, part := range spare {
			clear(part.Data)
		}
		spare.addProduct(in, result, result)
		for matrix, count := range halvings {
			for i := 0; i < len(spare) && count <= done; i++ {
				spare[i].CopyMatrix(result[i], matrix)
			}
		}
		result, spare = spare, result
	}
	return result
}

// A norm is taken times normScale, which keeps a sum of magnitudes from overflowing.
const (
	normShift = 24
	normScale = 1.0 / (1 << normShift)
)

// halvingsFor takes a norm times normScale.
func halvingsFor[T blas.Float](scaledNorm T) (halvings int, scale T) {
	norm := float64(scaledNorm)
	switch {
	case norm <= normScale:
		return 0, 1
	case math.IsNaN(norm) || math.IsInf(norm, 0):
		return 0, T(math.NaN())
	}
	_, exponent := math.Frexp(norm)
	return exponent + normShift, T(math.Ldexp(1, -exponent-normShift))
}

// tensorAlgebra is an algebra in a graph.
type tensorAlgebra struct{ like tenon.Tensor }

func (in tensorAlgebra) Combine(weights []float64, terms []tenon.Tensor) tenon.Tensor {
	sum := tenon.Full(in.like.SymbolicShape(), 0)
	for i := len(terms) - 1; i >= 0; i-- {
		sum = sum.Add(terms[i].MulScalar(weights[i]))
	}
	return sum
}

func (tensorAlgebra) AddProduct(sum, a, b tenon.Tensor) tenon.Tensor { return sum.Add(a.MatMul(b)) }

func decomposeExp(args []tenon.Tensor) []tenon.Tensor {
	in, a := tensorAlgebra{args[0]}, args[0]
	norms := a.Abs().MulScalar(normScale).Sum(-1, tenon.Keep).Max(-2, tenon.Keep)
	finite := a.IsFinite().All(-2, -1, tenon.Keep)
	halvings := norms.Log().DivScalar(math.Ln2).Ceil().AddScalar(normShift).MaximumScalar(0)
	halvings = tenon.Where(finite, halvings, a.Const(0))
	x := make(jet[tenon.Tensor], len(args))
	for i, arg := range args {
		x[i] = tenon.Where(finite, timesPowerOfTwo(arg, halvings.Neg()), a.Const(math.NaN()))
	}
	type state struct {
		Left   tenon.Tensor
		Result jet[tenon.Tensor]
	}
	last := tenon.While(func(s state) tenon.Tensor { return s.Left.GreaterScalar(0).Any() }, func(s state) state {
		square := s.Result.times(in, s.Result)
		for i := range square {
			square[i] = tenon.Where(s.Left.GreaterScalar(0), square[i], s.Result[i])
		}
		return state{s.Left.SubScalar(1), square}
	}, state{halvings, series[tenon.Tensor](in, reciprocalFactorials(a.DType()), identityLike(a), x)})
	return last.Result[len(args)-1:]
}
