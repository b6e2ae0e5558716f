package statedict

import (
	"fmt"
	"reflect"

	"github.com/tenon-ml/tenon"
)

// Each calls visit with the name and the stored form of each tensor in a tree, until it returns an error.
func Each(tree any, visit func(name string, t tenon.Tensor) error) error {
	return visitor(visit).walk(reflect.ValueOf(tree), place{})
}

type visitor func(name string, t tenon.Tensor) error

func (visit visitor) walk(v reflect.Value, p place) error {
	if !v.IsValid() || !holdsTensors(v.Type(), nil) {
		return nil
	}
	switch v.Kind() {
	case reflect.Struct:
		if t, ok := v.Interface().(tenon.Tensor); ok {
			return visit.tensor(t, p)
		}
		if named := underPyTorchNames(v.Interface()); named != nil {
			return visit.walk(reflect.ValueOf(named), place{name: p.name})
		}
		return p.eachField(v, visit.walk)
	case reflect.Pointer, reflect.Interface:
		return visit.walk(v.Elem(), p)
	}
	for key, element := range v.Seq2() {
		if err := visit.walk(element, p.child(fmt.Sprint(key))); err != nil {
			return err
		}
	}
	return nil
}

func (visit visitor) tensor(t tenon.Tensor, p place) error {
	if !present(t) {
		return nil
	}
	return visit(p.name, p.storedForm(t))
}

func present(t tenon.Tensor) bool { return t != tenon.Tensor{} }
