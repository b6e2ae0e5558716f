package checkpoint

import (
	"encoding/json"
	"reflect"
	"strconv"

	"github.com/tenon-ml/tenon"
)

// fillScalar sets a static value that has no parts to walk.
func fillScalar(stored any, v reflect.Value, path string) error {
	var ok bool
	switch stored := stored.(type) {
	case bool:
		ok = v.Kind() == reflect.Bool
		if ok {
			v.SetBool(stored)
		}
	case json.Number:
		ok = setNumber(stored.String(), v)
	case string:
		text, err := unescaped(stored)
		ok = err == nil && setText(text, v)
	case map[string]any:
		ok = setShape(stored, v)
	}
	if !ok {
		return mismatch(stored, v, path)
	}
	return nil
}

func setNumber(text string, v reflect.Value) bool {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err == nil
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err == nil
	case v.CanFloat():
		x, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(x)
		return err == nil
	}
	return false
}

func setText(text string, v reflect.Value) bool {
	switch {
	case v.Type() == axisType:
		v.SetInt(int64(tenon.Name(text)))
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.CanFloat() && (text == "NaN" || text == "+Inf" || text == "-Inf"):
		return setNumber(text, v)
	case v.CanComplex():
		z, err := strconv.ParseComplex(text, v.Type().Bits())
		v.SetComplex(z)
		return err == nil
	case isText(v.Type()) && v.CanSet():
		v.SetZero() // the old value may share memory with the caller's tree
		return v.Addr().Interface().(textual).UnmarshalText([]byte(text)) == nil
	default:
		return false
	}
	return true
}

func setShape(stored any, v reflect.Value) bool {
	s, tensor, ok := parseShape(stored)
	switch {
	case !ok || tensor != "":
		return false
	case v.Type() == shapeType:
		v.Set(reflect.ValueOf(s))
	case v.Type() == dimType && s.Rank() == 1:
		v.Set(reflect.ValueOf(s.Name(0).Of(s.Size(0))))
	default:
		return false
	}
	return true
}
