//! The configuration that kind is given.

use std::net::SocketAddr;

use ipnet::IpNet;
use serde_json::json;

use crate::format::yaml::{self, Layout};

const DOCKER_SOCKET: &str = "/var/run/docker.sock";

/// A cluster of one node.
pub(crate) struct Settings<'a> {
    pub(crate) image: Option<&'a str>,
    /// Mount the host's Docker socket, which gives the node root on the host.
    pub(crate) docker_mounts: bool,
    /// Each has the same number on the host and on the node.
    pub(crate) ports: &'a [SocketAddr],
    pub(crate) pod_cidr: Option<IpNet>,
    pub(crate) service_cidr: Option<IpNet>,
}

impl Settings<'_> {
    pub(crate) fn text(&self) -> String {
        let mut node = json!({"role": "control-plane"});
        if let Some(image) = self.image {
            node["image"] = image.into();
        }
        if self.docker_mounts {
            node["extraMounts"] = json!([{"hostPath": DOCKER_SOCKET, "containerPath": DOCKER_SOCKET}]);
        }
        if !self.ports.is_empty() {
            let mapping =
                |at: &SocketAddr| json!({"listenAddress": at.ip(), "hostPort": at.port(), "containerPort": at.port()});
            node["extraPortMappings"] = self.ports.iter().map(mapping).collect();
        }
        let mut config = json!({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "nodes": [node]});
        for (key, subnet) in [("podSubnet", self.pod_cidr), ("serviceSubnet", self.service_cidr)] {
            subnet.into_iter().for_each(|subnet| config["networking"][key] = subnet.to_string().into());
        }
        yaml::emit([&yaml::from_json(&config)], Layout::HUMAN)
    }
}
