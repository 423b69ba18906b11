variable "cidr" {
  type = string
}

variable "zones" {
  type = list(string)
}

resource "terraform_data" "subnet" {
  for_each = { for i, zone in var.zones : zone => cidrsubnet(var.cidr, 8, i) }
  input    = each.value
}

output "subnets" {
  value = { for zone, subnet in terraform_data.subnet : zone => subnet.output }
}
