package job

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// WorkspaceVersion is the format of the Workspace BLOB. A destroy runs from a stored one, so every later Job reads it.
const WorkspaceVersion = 1

// The parts of a Workspace BLOB, which is a tar.gz.
const (
	// SourceFolder holds the whole source.
	SourceFolder = "source"
	// SettingsFile holds Settings as JSON.
	SettingsFile = "terrajob/settings.json"
)

// Settings is all that a workspace holds beside the source.
type Settings struct {
	Version int `json:"version"`
	// Engine is "opentofu" or "terraform".
	Engine string `json:"engine"`
	// Path is the module's folder, relative to the source.
	Path      string `json:"path"`
	Workspace string `json:"workspace"`
	// Variables has each name once. VarFiles, relative to the source, override them, the last one winning.
	Variables   []Variable `json:"variables,omitempty"`
	VarFiles    []string   `json:"varFiles,omitempty"`
	Files       []File     `json:"files,omitempty"`
	Backend     Backend    `json:"backend,omitzero"`
	Targets     []string   `json:"targets,omitempty"`
	Parallelism int        `json:"parallelism,omitempty"`
	NoPlanLock  bool       `json:"noPlanLock,omitempty"`
	LockTimeout string     `json:"lockTimeout,omitempty"`
	Upgrade     bool       `json:"upgrade,omitempty"`
	// Secrets lists further values to mask.
	Secrets []string `json:"secrets,omitempty"`
}

// A Variable is JSON, or else text that takes the type that the module declares.
type Variable struct {
	Name string          `json:"name"`
	JSON json.RawMessage `json:"json,omitempty"`
	Text string          `json:"text,omitempty"`
	// Secret says that it came from a Secret.
	Secret bool `json:"secret,omitempty"`
}

// A Location is the folder that a mapped file is relative to.
type Location string

// The locations. LocationCLI is the engine's CLI configuration, and has no path.
const (
	LocationHome      Location = "home"
	LocationWorkspace Location = "workspace"
	LocationCLI       Location = "cli"
)

// A File is a file from a Secret.
type File struct {
	Location Location `json:"location"`
	Path     string   `json:"path,omitempty"`
	Content  []byte   `json:"content"`
}

// Backend overrides or completes the module's backend.
type Backend struct {
	Managed bool `json:"managed,omitempty"`
	// Custom is a backend or cloud block, in HCL.
	Custom string `json:"custom,omitempty"`
	Config []Pair `json:"config,omitempty"`
}

// A Pair is an environment variable or a backend setting.
type Pair struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Secret bool   `json:"secret,omitempty"`
	// From lists the Secrets and ConfigMaps that the value came from, each as KIND/NAME.
	From []string `json:"from,omitempty"`
}

// Env is sealed beside the workspace, so that credentials can change while the workspace does not.
type Env struct {
	Variables []Pair `json:"variables,omitempty"`
	// Files and BackendConfig override the workspace's, when a destroy has newer credentials than it.
	Files         []File `json:"files,omitempty"`
	BackendConfig []Pair `json:"backendConfig,omitempty"`
}

// SecretValues lists all that came from Secrets.
func (s Settings) SecretValues(env Env) []string {
	values := slices.Clone(s.Secrets)
	for _, variable := range s.Variables {
		if variable.Secret {
			values = append(values, variable.Text+string(variable.JSON))
		}
	}
	for _, pair := range slices.Concat(env.Variables, env.BackendConfig, s.Backend.Config) {
		if pair.Secret {
			values = append(values, pair.Value)
		}
	}
	for _, file := range slices.Concat(s.Files, env.Files) {
		values = append(values, string(file.Content))
	}
	return values
}

// IsModuleFile reports whether an engine reads a file of this name as configuration.
func IsModuleFile(name, engine string) bool {
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return !strings.HasPrefix(name, ".") && (extension == ".tf" || (extension == ".tofu" && engine == "opentofu"))
}
