package ir

import "github.com/tenon-ml/tenon/internal/base/dtype"

// Op says what a node computes. The function that builds a node is its shape rule.
type Op uint8

// The operations.
const (
	Invalid Op = iota

	Data    // a buffer given by the user
	Param   // an input of a graph
	Derived // a constant that is computed from constant Params; see NewDerived
	Const   // Value everywhere
	Scalar  // like Const, but passed to a lazy plan as an argument
	Iota    // 0, 1, 2, ... along one axis
	Extent  // a size that varies; see NewSize

	Neg
	Abs
	Sign
	Floor
	Ceil
	Trunc
	Round
	Sqrt
	Exp
	ExpNonPositive // Exp of x <= 0, where a result below 2^-126 may be 0
	Expm1
	Log
	Log1p
	Tanh
	Sigmoid
	Erf
	Sin
	Cos
	Tan
	Imag // the real part is a Cast
	Not
	LeadingZeros
	OnesCount
	Add
	Sub
	Mul
	Div
	Rem
	FloorDiv
	Mod
	Pow
	Max
	MaxLoose // Max for operands where NaN and the sign of zero do not matter
	Min
	And
	Or
	Xor
	ShiftLeft // the shifts read their count as unsigned
	ShiftRightLogical
	ShiftRightArithmetic
	Atan2
	Complex
	Equal
	NotEqual
	Less
	LessEqual
	Select
	Cast

	BitCast         // between types of one width; see NewBitCast
	Repack          // a bit cast between widths
	ReducePrecision // see NewReducePrecision
	Threefry        // see NewThreefry

	Reshape
	Broadcast // it also permutes; see NewBroadcast
	Slice     // see NewSlice
	Gather    // see NewGather
	Window    // see NewWindow

	CheckIndex // see NewCheckIndex
	Concat     // see NewConcat
	Copy       // see NewCopy
	Scatter    // see NewScatter
	Reduce     // see NewReduce
	Dot        // see NewDot
	Conv       // see NewConv

	Gelu
	GeluTanh
	Softmax    // see AlongAxis
	LogSoftmax // likewise
	LayerNorm  // likewise
	RMSNorm    // likewise
	Attention  // see AttentionArgs

	Cumulative // see NewCumulative
	ArgSort    // see NewArgSort
	Sort       // see NewSort

	FFT             // see NewFFT
	Cholesky        // see NewCholesky
	TriangularSolve // see NewTriangularSolve

	Cond   // see NewCond
	While  // see NewWhile
	Scan   // see NewScan
	Result // one result of a tuple; see NewResults
	Bundle // see NewBundle

	Silu
	GeluSlope      // the derivative of Gelu
	AttentionGrad  // see NewAttentionGrad
	StopGradient   // its argument
	Barrier        // see NewBarrier
	CustomGradient // see NewCall
	Checkpoint     // see NewCall

	Quantize   // see NewQuantize
	Dequantize // see NewDequantize

	Transfer // see NewTransfer
	Callback // see NewCallback

	// OpCount is one more than the last Op.
	OpCount
)

// Class groups the operations that the planner treats alike.
type Class uint8

// The classes.
const (
	Leaf        Class = iota + 1
	Elementwise       // every argument has the result's dimensions
	View              // each result element is one element of the first argument
	Other
)

type opInfo struct {
	name    string
	class   Class
	accepts dtype.Kind // for Elementwise
}

var ops = [OpCount]opInfo{
	Data:    {name: "data", class: Leaf},
	Param:   {name: "param", class: Leaf},
	Derived: {name: "derived", class: Leaf},
	Const:   {name: "const", class: Leaf},
	Scalar:  {name: "scalar", class: Leaf},
	Iota:    {name: "iota", class: Leaf},
	Extent:  {name: "extent", class: Leaf},

	Neg:            {"neg", Elementwise, dtype.Number},
	Abs:            {"abs", Elementwise, dtype.Number},
	Sign:           {"sign", Elementwise, dtype.Number},
	Floor:          {"floor", Elementwise, dtype.Float},
	Ceil:           {"ceil", Elementwise, dtype.Float},
	Trunc:          {"trunc", Elementwise, dtype.Float},
	Round:          {"round", Elementwise, dtype.Float},
	Sqrt:           {"sqrt", Elementwise, dtype.Inexact},
	Exp:            {"exp", Elementwise, dtype.Inexact},
	ExpNonPositive: {"exp-nonpositive", Elementwise, dtype.Float},
	Expm1:          {"expm1", Elementwise, dtype.Inexact},
	Log:            {"log", Elementwise, dtype.Inexact},
	Log1p:          {"log1p", Elementwise, dtype.Inexact},
	Tanh:           {"tanh", Elementwise, dtype.Inexact},
	Sigmoid:        {"sigmoid", Elementwise, dtype.Inexact},
	Erf:            {"erf", Elementwise, dtype.Float},
	Sin:            {"sin", Elementwise, dtype.Inexact},
	Cos:            {"cos", Elementwise, dtype.Inexact},
	Not:            {"not", Elementwise, dtype.Bitwise},
	Add:            {"add", Elementwise, dtype.Number},
	Sub:            {"sub", Elementwise, dtype.Number},
	Mul:            {"mul", Elementwise, dtype.Number},
	Div:            {"div", Elementwise, dtype.Number},
	Rem:            {"rem", Elementwise, dtype.Real},
	FloorDiv:       {"floordiv", Elementwise, dtype.Real},
	Mod:            {"mod", Elementwise, dtype.Real},
	Pow:            {"pow", Elementwise, dtype.Number},
	Max:            {"max", Elementwise, dtype.Ordered},
	MaxLoose:       {"max-loose", Elementwise, dtype.Float},
	Min:            {"min", Elementwise, dtype.Ordered},
	And:            {"and", Elementwise, dtype.Bitwise},
	Or:             {"or", Elementwise, dtype.Bitwise},
	Xor:            {"xor", Elementwise, dtype.Bitwise},
	Equal:          {"equal", Elementwise, dtype.Any},
	NotEqual:       {"notequal", Elementwise, dtype.Any},
	Less:           {"less", Elementwise, dtype.Ordered},
	LessEqual:      {"lessequal", Elementwise, dtype.Ordered},
	Select:         {"select", Elementwise, dtype.Any},
	Cast:           {"cast", Elementwise, dtype.Any},

	Tan:                  {"tan", Elementwise, dtype.Inexact},
	Imag:                 {"imag", Elementwise, dtype.Complex},
	LeadingZeros:         {"leadingzeros", Elementwise, dtype.Integer},
	OnesCount:            {"onescount", Elementwise, dtype.Integer},
	ShiftLeft:            {"shiftleft", Elementwise, dtype.Integer},
	ShiftRightLogical:    {"shiftright-logical", Elementwise, dtype.Integer},
	ShiftRightArithmetic: {"shiftright-arithmetic", Elementwise, dtype.Integer},
	Atan2:                {"atan2", Elementwise, dtype.Float},
	Complex:              {"complex", Elementwise, dtype.Float},
	BitCast:              {"bitcast", Elementwise, dtype.Number},
	Repack:               {name: "repack", class: Other},
	ReducePrecision:      {name: "reduceprecision", class: Other},
	Threefry:             {"threefry", Elementwise, dtype.Integer},

	Reshape:   {name: "reshape", class: View},
	Broadcast: {name: "broadcast", class: View},
	Slice:     {name: "slice", class: View},
	Gather:    {name: "gather", class: View},
	Window:    {name: "window", class: View},

	CheckIndex: {name: "checkindex", class: Other},
	Concat:     {name: "concat", class: Other},
	Copy:       {name: "copy", class: Other},
	Scatter:    {name: "scatter", class: Other},
	Reduce:     {name: "reduce", class: Other},
	Dot:        {name: "dot", class: Other},
	Conv:       {name: "conv", class: Other},

	Quantize:   {name: "quantize", class: Other},
	Dequantize: {name: "dequantize", class: Other},

	Transfer: {name: "transfer", class: Other},
	Callback: {name: "callback", class: Other},

	Cumulative: {name: "cumulative", class: Other},
	ArgSort:    {name: "argsort", class: Other},
	Sort:       {name: "sort", class: Other},

	FFT:             {name: "fft", class: Other},
	Cholesky:        {name: "cholesky", class: Other},
	TriangularSolve: {name: "triangularsolve", class: Other},

	Cond:   {name: "cond", class: Other},
	While:  {name: "while", class: Other},
	Scan:   {name: "scan", class: Other},
	Result: {name: "result", class: Other},
	Bundle: {name: "bundle", class: Other},

	GeluSlope:      {"geluslope", Elementwise, dtype.Float},
	Silu:           {"silu", Elementwise, dtype.Float},
	AttentionGrad:  {name: "attentiongrad", class: Other},
	StopGradient:   {"stopgradient", Elementwise, dtype.Any},
	Barrier:        {name: "barrier", class: Other},
	CustomGradient: {name: "customgradient", class: Other},
	Checkpoint:     {name: "checkpoint", class: Other},

	Gelu:       {"gelu", Elementwise, dtype.Float},
	GeluTanh:   {"gelutanh", Elementwise, dtype.Float},
	Softmax:    {name: "softmax", class: Other},
	LogSoftmax: {name: "logsoftmax", class: Other},
	LayerNorm:  {name: "layernorm", class: Other},
	RMSNorm:    {name: "rmsnorm", class: Other},
	Attention:  {name: "attention", class: Other},
}

func (op Op) String() string { return ops[op].name }

// Class returns the operation's class.
func (op Op) Class() Class { return ops[op].class }

// Accepts returns the element types that an elementwise operation takes.
func (op Op) Accepts() dtype.Kind { return ops[op].accepts }

// Compares reports whether op is a comparison, whose result is Bool.
func (op Op) Compares() bool { return op >= Equal && op <= LessEqual }
