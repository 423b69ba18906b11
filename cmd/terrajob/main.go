// Command terrajob is the CLI. Installed as kubectl-terrajob, it is a kubectl plugin.
package main

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // As kubectl does.

	"github.com/terrajob/terrajob/cmd/terrajob/internal/cli"
)

// version is set when a release is built.
var version = "dev"

func main() { os.Exit(cli.Main(version, os.Args)) }
