variable "subnet" {
  type = string
}

variable "replicas" {
  type = number
}

resource "random_pet" "replica" {
  count = var.replicas
}

output "addresses" {
  value = { for i, replica in random_pet.replica : replica.id => cidrhost(var.subnet, 10 + i) }
}
