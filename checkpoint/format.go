package checkpoint

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
)

// The JSON of a tree, in format 1:
//
//	nil, an absent tensor     null
//	a boolean                 true or false
//	a number                  a number, or "NaN", "+Inf", "-Inf" or "(1+2i)"
//	a string, text            a string, with Go's escapes inside it, since JSON has none for stray bytes
//	an Axis                   its name, or else its number
//	a Shape, a Dim            {"dtype": "f32", "sizes": [2, 3], "axes": ["seq", ""]}
//	a Tensor                  its shape, and "tensor": its name in the file
//	a struct                  an object, without the zero fields that are tagged "omitzero"
//	a slice, an array         an array
//	a map                     an array of [key, value]
//	a pointer                 [value]
//	an interface              [the type's name, value]

var (
	tensorType = reflect.TypeFor[tenon.Tensor]()
	shapeType  = reflect.TypeFor[tenon.Shape]()
	dimType    = reflect.TypeFor[tenon.Dim]()
	axisType   = reflect.TypeFor[tenon.Axis]()
)

func isTensor(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(tensorType) }

func tensorIn(v reflect.Value) tenon.Tensor { return v.Convert(tensorType).Interface().(tenon.Tensor) }

type textual interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// isText leaves out a struct with exported fields, which may only have the methods of one that it embeds.
func isText(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || !reflect.PointerTo(t).Implements(reflect.TypeFor[textual]()) {
		return false
	}
	for field := range t.Fields() {
		if field.IsExported() {
			return false
		}
	}
	return true
}

func isLeftOut(field reflect.StructField) bool { return field.Tag.Get("checkpoint") == "-" }

func omitsZero(field reflect.StructField) bool { return field.Tag.Get("checkpoint") == "omitzero" }

// gainsFields reports whether t is one of Tenon's options, messages and the like, to which a release may add a field
// whose zero value means what the type meant before. Layers and optimisers tag theirs, since one may lack only a
// field of another, and a file of the wrong one must be refused.
func gainsFields(t reflect.Type) bool {
	below, isOwn := strings.CutPrefix(t.PkgPath()+"/", tensorType.PkgPath()+"/")
	return isOwn && below != "nn/" && below != "optim/" && !strings.HasSuffix(below, "_test/")
}

// isReachable includes an embedded struct of an unexported type, whose exported fields are promoted.
func isReachable(field reflect.StructField) bool {
	return field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct && !isTensor(field.Type)
}

// isStoredAsBytes reports whether safetensors lacks a type, so that its tensors are vectors of U8 there.
func isStoredAsBytes(dt tenon.DType) bool {
	return dt == tenon.I4 || dt == tenon.U4 || dt == tenon.F8E4M3B11FNUZ || dt == tenon.C128
}

func escaped(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func unescaped(text string) (string, error) { return strconv.Unquote(`"` + text + `"`) }

type storedShape struct {
	DType  string   `json:"dtype"`
	Sizes  []int    `json:"sizes"`
	Axes   []string `json:"axes"`
	Tensor string   `json:"tensor,omitempty"`
}

func describeShape(s tenon.Shape) storedShape {
	stored := storedShape{DType: s.DType().String(), Sizes: s.Sizes(), Axes: make([]string, s.Rank())}
	for i, name := range s.Names() {
		if name != tenon.Unnamed {
			stored.Axes[i] = escaped(name.String())
		}
	}
	return stored
}

// parseShape returns a shape and, if it is a tensor's, that tensor's name.
func parseShape(stored any) (s tenon.Shape, tensor string, ok bool) {
	var parsed storedShape
	text, err := json.Marshal(stored)
	if err != nil || json.Unmarshal(text, &parsed) != nil {
		return s, "", false
	}
	names := make([]tenon.Axis, len(parsed.Axes))
	for i, axis := range parsed.Axes {
		name, err := unescaped(axis)
		if err != nil {
			return s, "", false
		}
		names[i] = tenon.Name(name)
	}
	for dt := tenon.Bool; dt <= tenon.C128; dt++ {
		if dt.String() == parsed.DType {
			s = tenon.NewShape(dt, parsed.Sizes...).Named(names...)
			return s, parsed.Tensor, s.Err() == nil
		}
	}
	return s, "", false
}

func child(path string, key any) string {
	if path == "" {
		return fmt.Sprint(key)
	}
	return fmt.Sprint(path, ".", key)
}

// treeError says what is wrong at a path.
func treeError(path, format string, args ...any) error {
	return fmt.Errorf("%.200s: %s: %w", cmp.Or(path, "the root"), fmt.Sprintf(format, args...), tenon.ErrTree)
}
