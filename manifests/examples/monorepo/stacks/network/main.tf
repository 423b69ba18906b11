variable "cidr" {
  type = string
}

module "network" {
  source = "../../modules/network"
  cidr   = var.cidr
  zones  = jsondecode(file("${path.module}/../../data/zones.json"))
}

output "subnets" {
  value = module.network.subnets
}
