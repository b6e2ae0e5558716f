package tenon

// Shapes works out what f gives for arguments shaped like in, and computes nothing. The tensors
// in the result have shapes but no values: reading one is an [ErrTraced]. Only the shapes of in
// matter, so [Zeros] or [Full], which take no memory, can stand for weights that are not loaded.
func Shapes[In, Out any](f func(In) Out, in In) (out Out, err error) {
	if f == nil {
		return out, newError("Shapes", errNilFunction)
	}
	leaves, err := tensorTrees.Flatten(&in)
	if err == nil {
		_, err = appendNodes(nil, leaves)
	}
	if err != nil {
		return out, publicError("Shapes", err)
	}
	traced, results, _, err := runTraced(f, withoutValues(in, leaves))
	if err != nil {
		return out, publicError("Shapes", err)
	}
	return withoutValues(traced, results), nil
}

// withoutValues copies a tree, with a placeholder for each of its leaves.
func withoutValues[T any](root T, leaves []Tensor) T {
	_, placeholders := placeholdersFor("Shapes", leaves)
	return withLeaves(root, placeholders)
}
