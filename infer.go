package tenon

// Shapes works out what f gives for arguments shaped like in, and computes nothing. The tensors
// in the result have shapes but no values: reading one is an [ErrTraced]. Only the shapes of in
// matter, so [Zeros] or [Full], which take no memory, can stand for weights that are not loaded.
func Shapes[In, Out any](f func(In) Out, in In) (out Out, err error) {
	err = inferShapes(untyped(f), &in, &out)
	return out, err
}

func inferShapes(f treeFunc, in, out treeRef) error {
	if f.apply == nil {
		return newError("Shapes", errNilFunction)
	}
	leaves, err := tensorTrees.Flatten(in)
	if err == nil {
		_, err = appendNodes(nil, leaves)
	}
	if err != nil {
		return publicError("Shapes", err)
	}
	traced := f.newResult()
	results, _, err := runTraced(f, withoutValues(in, leaves), traced)
	if err != nil {
		return publicError("Shapes", err)
	}
	assignTree(out, withoutValues(traced, results))
	return nil
}

// withoutValues copies a tree, with a placeholder for each of its leaves.
func withoutValues(root treeRef, leaves []Tensor) treeRef {
	_, placeholders := placeholdersFor("Shapes", leaves)
	return copyWithLeaves(root, placeholders)
}
