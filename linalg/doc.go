// Package linalg solves linear systems and factors matrices.
//
//	x := linalg.Solve(a, b)
//	u, s, vt := linalg.SVD(a)
//
// The last two axes of a tensor are the matrix, and the others a batch. Types are F32 and F64. Factors are the thin
// ones, in NumPy's order. Every function works lazily, in [tenon.Compile] and in loops, under [tenon.Vmap] and on
// devices, and has gradients of any order. Bad arguments give failed tensors, as with any other operation.
//
// [tenon.Tensor.Cholesky] and [tenon.Tensor.TriangularSolve] are in package tenon.
package linalg
