package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"
)

// parseName splits "owner/model@revision".
func parseName(name string) (id, revision string, err error) {
	if name == "" {
		return "", "", errors.New("the name is empty")
	}
	if strings.Contains(name, "://") {
		return "", "", errors.New("is a URL: give a folder, or a name of the form owner/model")
	}
	id, revision, hasRevision := strings.Cut(name, "@")
	if !isModelID(id) {
		return "", "", errors.New("no such folder, and not a Hugging Face name of the form owner/model")
	}
	if !hasRevision {
		return id, "main", nil
	}
	if !isInnerPath(revision) {
		return "", "", fmt.Errorf("%q is not a branch, tag or commit", revision)
	}
	return id, revision, nil
}

func isModelID(id string) bool {
	parts := strings.Split(id, "/")
	for _, part := range parts {
		if !isPlainName(part) {
			return false
		}
	}
	// The cache writes "/" as "--".
	return len(parts) <= 2 && !strings.Contains(id, "--") && !strings.Contains(id, "..")
}

// isPlainName reports whether name is safe as one element of a path or URL.
func isPlainName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	return name != "" && len(name) <= 128 && strings.Trim(name, allowed) == "" && strings.Trim(name, "-.") == name
}

// isInnerPath reports whether the slash-separated name stays inside a folder.
func isInnerPath(name string) bool {
	return name != "." && fs.ValidPath(name) && filepath.IsLocal(name) &&
		!strings.Contains(name, `\`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// isCommit accepts the ids of Git's SHA-1 and SHA-256 repositories.
func isCommit(s string) bool { return isHex(s, 40) || isHex(s, 64) }

func isHex(s string, length int) bool {
	return len(s) == length && strings.Trim(s, "0123456789abcdef") == ""
}
