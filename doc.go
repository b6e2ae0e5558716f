// Package tenon is a tensor library and compiler. It records operations in a
// graph, fuses them, and writes machine code for them at run time, with no cgo.
//
//	x := tenon.FromSlice([]float32{1, 2, 3, 4}, 2, 2)
//	y := x.MatMul(x).Relu().Sum(1)
//	values, err := tenon.Data[float32](y) // [17 37]
//
// [Grad] differentiates a function and [Compile] compiles one. Package nn has layers,
// package models runs pretrained models, and package onnx runs ONNX files.
//
// # Axes
//
// An [Axis] is a position or a name. Operations on fully named tensors align
// their axes by name, in any order; others follow NumPy's rules.
//
//	var Seq, D = tenon.Name("seq"), tenon.Name("d")
//	pooled := x.Named(Seq, D).LayerNorm(D, 1e-5).Mean(Seq)
//
// # Evaluation
//
// Operations compute nothing. [Eval], [Data] and [Item] do, and [Compile] traces
// a function once so that later calls skip the recording and reuse packed weights.
//
// # Errors
//
// Operations never panic. A failed one returns a tensor that carries an [*Error]
// with the caller's line, later operations pass it on, and evaluation returns it.
//
// # Back ends
//
// The fastest one that the processor allows is used. The environment variable
// TENON_BACKEND forces one of avx512, avx2, neon and portable.
package tenon
