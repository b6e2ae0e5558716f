//go:build !unix

package modelfile

import "os"

func inodeOf(*os.File) (inode, error) { return inode{}, nil }
