// Package checkpoint saves any tree (see [tenon.Leaves]), such as a model with its optimiser
// and RNG, to one file, and loads it back with the names of its axes and its static values.
//
//	err := checkpoint.Save(ctx, "run.safetensors", state)
//	err = checkpoint.Load("run.safetensors", &state)
//
// The file is a safetensors file, in which each tensor has its path as its name. The metadata has
// the format's version under "tenon.checkpoint", and the rest of the tree as JSON under "tenon.tree".
// Every later release opens what this one writes.
//
// Static values may be numbers, strings and booleans, a [tenon.Axis], [tenon.Dim] or [tenon.Shape], types
// that marshal to and from text, such as time.Time, and the containers of a tree. Anything else
// that is not zero, such as a function or an unexported field, is an error rather than lost.
// The tag checkpoint:"-" leaves a field out. One tagged checkpoint:"omitzero" is left out while it is zero,
// and is zero after loading a file that lacks it, so a type can gain a field and still open its old files.
package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/safetensors"
)

const (
	version    = 1
	versionKey = "tenon.checkpoint"
	treeKey    = "tenon.tree"
)

// Save evaluates a tree, or the one that it points to, and writes it. The file replaces the one
// at path by a rename, so a process that is killed at any moment leaves a whole checkpoint.
func Save(ctx context.Context, path string, tree any) error {
	e := encoder{tensors: map[string]tenon.Tensor{}}
	description, err := e.describe(ctx, tree)
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	metadata := map[string]string{versionKey: strconv.Itoa(version), treeKey: description}
	return safetensors.Save(ctx, path, e.tensors, safetensors.SaveOptions{Metadata: metadata})
}

// Load replaces the tree that into points to by the one in a file. The types must have the same fields.
//
// The tree may be a zero value. What it already has is checked: a tensor must have the stored shape,
// names and type, and a slice or a map of tensors the stored length or keys. An interface must hold
// a value of the stored type, unless that is a Tensor or a basic type. Static values are overwritten.
//
// A mismatch is a [tenon.ErrTree] that gives the path, a later format is an errors.ErrUnsupported, and
// a missing file is an fs.ErrNotExist. After any error the tree is unchanged.
func Load(path string, into any) error {
	pointer := reflect.ValueOf(into)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("load %s: need a pointer to a tree, not %T: %w", path, into, tenon.ErrTree)
	}
	file, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := load(file, pointer.Elem()); err != nil {
		return fmt.Errorf("load %s: %w", path, err)
	}
	return nil
}

func load(file *safetensors.File, tree reflect.Value) error {
	metadata := file.Metadata()
	if err := checkVersion(metadata[versionKey]); err != nil {
		return err
	}
	var stored any
	text := json.NewDecoder(strings.NewReader(metadata[treeKey]))
	text.UseNumber()
	if err := text.Decode(&stored); err != nil {
		return fmt.Errorf("the metadata %q is damaged: %w", treeKey, err)
	}
	// Save follows the pointers at the root.
	for t := tree.Type(); t.Kind() == reflect.Pointer && t.Elem() != t; t = t.Elem() {
		stored = []any{stored}
	}
	loaded, err := decoder{file}.decoded(stored, tree, "")
	if err == nil {
		tree.Set(loaded)
	}
	return err
}

func checkVersion(text string) error {
	switch stored, err := strconv.Atoi(text); {
	case text == "":
		return errors.New("it has no checkpoint's metadata; package safetensors loads plain weights")
	case err != nil || stored < 1:
		return fmt.Errorf("%.40q is no version of the checkpoint format", text)
	case stored > version:
		return fmt.Errorf("it has checkpoint format %d, and this release of Tenon reads up to %d: %w",
			stored, version, errors.ErrUnsupported)
	}
	return nil
}
