package pytorch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon"
)

// dtypes holds the classes of storages, and the types that have no such class.
var dtypes = map[global]tenon.DType{
	"torch.FloatStorage": tenon.F32, "torch.DoubleStorage": tenon.F64,
	"torch.HalfStorage": tenon.F16, "torch.BFloat16Storage": tenon.BF16,
	"torch.CharStorage": tenon.I8, "torch.ShortStorage": tenon.I16,
	"torch.IntStorage": tenon.I32, "torch.LongStorage": tenon.I64,
	"torch.ByteStorage": tenon.U8, "torch.BoolStorage": tenon.Bool,
	"torch.ComplexFloatStorage": tenon.C64, "torch.ComplexDoubleStorage": tenon.C128,
	"torch.storage.UntypedStorage": tenon.U8,

	"torch.uint16": tenon.U16, "torch.uint32": tenon.U32, "torch.uint64": tenon.U64,
	"torch.float8_e4m3fn": tenon.F8E4M3FN, "torch.float8_e4m3fnuz": tenon.F8E4M3FNUZ,
	"torch.float8_e5m2": tenon.F8E5M2, "torch.float8_e5m2fnuz": tenon.F8E5M2FNUZ,
}

const (
	orderedDict        global = "collections.OrderedDict"
	tensorV1           global = "torch._utils._rebuild_tensor"
	tensorV2           global = "torch._utils._rebuild_tensor_v2"
	tensorV3           global = "torch._utils._rebuild_tensor_v3"
	parameter          global = "torch._utils._rebuild_parameter"
	parameterWithState global = "torch._utils._rebuild_parameter_with_state"
	tensorWithState    global = "torch._tensor._rebuild_from_type_v2"
)

var builders = []global{orderedDict, tensorV1, tensorV2, tensorV3, parameter, parameterWithState, tensorWithState}

// inert are the globals for plain values that a checkpoint may hold beside its tensors. They are passed over.
var inert = []global{
	"__builtin__.set", "builtins.set", "__builtin__.bytes", "_codecs.encode",
	"torch.Size", "torch.device", "torch.Tensor", "torch.nn.parameter.Parameter",
}

func findGlobal(module, name string) (any, error) {
	const longest = 200
	if len(module) <= longest && len(name) <= longest {
		g := global(module + "." + name)
		if dtypes[g] != 0 || slices.Contains(builders, g) || slices.Contains(inert, g) {
			return g, nil
		}
	}
	return nil, fmt.Errorf("the pickle refers to %q, and only tensors and plain containers are read: %w",
		module[:min(len(module), longest)]+"."+name[:min(len(name), longest)], errors.ErrUnsupported)
}

// at returns the value at an index, and whether there is one of that type.
func at[T any](values tuple, i int) (value T, ok bool) {
	if i < len(values) {
		value, ok = values[i].(T)
	}
	return value, ok
}

// reduce stands for a call of a global.
func (u *unpickler) reduce(function, arguments any) (any, error) {
	g, _ := function.(global)
	args, _ := arguments.(tuple)
	if g == tensorWithState { // its arguments are a function, a class, that function's arguments and the attributes
		g, _ = at[global](args, 0)
		args, _ = at[tuple](args, 2)
	}
	switch g {
	case orderedDict:
		return u.newDict(args)
	case tensorV1, tensorV2, tensorV3:
		return newView(g, args)
	case parameter, parameterWithState:
		if v, ok := at[*view](args, 0); ok {
			return v, nil
		}
	}
	if slices.Contains(inert, g) {
		return opaque{}, nil
	}
	return nil, fmt.Errorf("the pickle has a call of %q that makes no tensor or container", g)
}

// newDict takes the list of pairs that Python 2 wrote.
func (u *unpickler) newDict(args tuple) (any, error) {
	if len(args) == 0 {
		return &dict{}, nil
	}
	invalid := errors.New("the pickle has an OrderedDict that is not made of pairs")
	pairs, ok := at[*list](args, 0)
	if !ok {
		return nil, invalid
	}
	u.operations += len(pairs.items) // one list may be used many times
	d := &dict{}
	for _, item := range pairs.items {
		pair, _ := item.(tuple)
		if l, ok := item.(*list); ok {
			pair = l.items
		}
		if len(pair) != 2 {
			return nil, invalid
		}
		d.items = append(d.items, pair...)
	}
	return d, nil
}

// storageFor takes a persistent id: "storage", its class, its key, its device and its number of elements.
func (u *unpickler) storageFor(id any) (any, error) {
	const longestKey = 200
	fields, _ := id.(tuple)
	kind, _ := at[string](fields, 0)
	class, _ := at[global](fields, 1)
	key, hasKey := at[string](fields, 2)
	count, hasCount := at[int64](fields, 4)
	switch {
	case kind != "storage" || dtypes[class] == 0 || !hasKey || len(key) > longestKey:
		return nil, errors.New("the pickle refers to something that is not a storage")
	case !hasCount || count < 0 || count > mostElements:
		return nil, fmt.Errorf("storage %q has an invalid size", key)
	case len(fields) > 5 && fields[5] != nil:
		return nil, fmt.Errorf("storage %q is a view of another, as before PyTorch 0.4: %w", key, errors.ErrUnsupported)
	}
	s := &storage{dtype: dtypes[class], bytes: count * widthOf(dtypes[class])}
	known := u.storages[key]
	if known == nil {
		u.storages[key] = s
		return s, nil
	}
	if *known != *s {
		return nil, fmt.Errorf("storage %q has two types or sizes", key)
	}
	return known, nil
}
