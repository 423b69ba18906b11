//go:build !linux

package runner

import "os"

func reserve(*os.File, int64) {}
