package migrate

import (
	"cmp"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// expand copies a node without aliases and merge keys, so that a change to one place changes no other.
func expand(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return expand(node.Alias)
	}
	copied := *node
	copied.Anchor, copied.Content = "", nil
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i++ {
		if node.Kind != yaml.MappingNode || i%2 == 1 || node.Content[i].Tag != "!!merge" {
			copied.Content = append(copied.Content, expand(node.Content[i]))
			continue
		}
		i++
		if from := expand(node.Content[i]); from.Kind == yaml.SequenceNode {
			merged = append(merged, from.Content...)
		} else {
			merged = append(merged, from)
		}
	}
	for _, from := range merged {
		for i := 0; i+1 < len(from.Content); i += 2 {
			if indexOf(&copied, from.Content[i].Value) < 0 {
				copied.Content = append(copied.Content, from.Content[i:i+2]...)
			}
		}
	}
	return &copied
}

func indexOf(mapping *yaml.Node, key string) int {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// field follows keys, and returns nil where one is missing or null.
func field(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		i := indexOf(node, key)
		if i < 0 || node.Content[i+1].Tag == "!!null" {
			return nil
		}
		node = node.Content[i+1]
	}
	return node
}

func text(node *yaml.Node, keys ...string) string {
	return cmp.Or(field(node, keys...), &yaml.Node{}).Value
}

// isTrue reads a boolean as kubectl does, which takes yes and on too.
func isTrue(node *yaml.Node, keys ...string) (value bool) {
	found := field(node, keys...)
	return found != nil && found.Decode(&value) == nil && value
}

func items(node *yaml.Node, keys ...string) []*yaml.Node {
	return cmp.Or(field(node, keys...), &yaml.Node{}).Content
}

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func set(mapping *yaml.Node, key string, value *yaml.Node) {
	if i := indexOf(mapping, key); i >= 0 {
		value.LineComment, mapping.Content[i+1] = mapping.Content[i+1].LineComment, value
		return
	}
	mapping.Content = append(mapping.Content, scalar(key), value)
}

// child returns the mapping at key, which it adds if need be.
func child(mapping *yaml.Node, key string) *yaml.Node {
	if found := field(mapping, key); found == nil || found.Kind != yaml.MappingNode {
		set(mapping, key, &yaml.Node{Kind: yaml.MappingNode})
	}
	return field(mapping, key)
}

// remove reports whether the key was there. Its comments move to the key after it, or else the one before.
func remove(mapping *yaml.Node, key string) bool {
	i := indexOf(mapping, key)
	if i < 0 {
		return false
	}
	comments := commentsIn(mapping.Content[i : i+2])
	if mapping.Content = slices.Delete(mapping.Content, i, i+2); len(comments) > 0 && len(mapping.Content) > 0 {
		heir := mapping.Content[min(i, len(mapping.Content)-2)]
		heir.HeadComment = strings.TrimSpace(strings.Join(append(comments, heir.HeadComment), "\n"))
	}
	return true
}

func commentsIn(nodes []*yaml.Node) (comments []string) {
	for _, node := range nodes {
		comments = slices.Concat(comments, []string{node.HeadComment, node.LineComment}, commentsIn(node.Content),
			[]string{node.FootComment})
	}
	return slices.DeleteFunc(comments, func(comment string) bool { return comment == "" })
}
