package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// checkNotAnInput refuses an output that is one of the inputs, under any of its names.
// A path that cannot be examined is left for whatever opens it to report.
func checkNotAnInput(out string, inputs []string) error {
	for _, input := range inputs {
		info, err := os.Stat(input)
		if err == nil && isFile(out, info) {
			return fmt.Errorf("writing %s would replace the input %s; choose another name", out, input)
		}
	}
	return nil
}

// checkNotStdin refuses an output from which standard input was redirected.
func checkNotStdin(out string, stdin io.Reader) error {
	file, ok := stdin.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err == nil && isFile(out, info) {
		return fmt.Errorf("writing %s would replace the texts on standard input; choose another name", out)
	}
	return nil
}

// isFile reports whether path names a given regular file.
func isFile(path string, file fs.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && os.SameFile(info, file)
}

// modelFiles lists the settings and weights in a model's folder, and in those of its modules.
func modelFiles(folder string) (paths []string) {
	for _, pattern := range []string{"*.json", "*.safetensors", "*/*.json", "*/*.safetensors"} {
		names, _ := fs.Glob(os.DirFS(folder), pattern) // only a malformed pattern fails
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}
