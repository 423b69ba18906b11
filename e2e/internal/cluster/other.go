//go:build !linux

package cluster

import "errors"

func (c *Cluster) spawn() error { return errors.ErrUnsupported }

// Inside needs Linux.
func (c *Cluster) Inside(func() error) error { return errors.ErrUnsupported }

// BecomeInitIfAsked does nothing without Linux.
func BecomeInitIfAsked() {}
