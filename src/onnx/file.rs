//! An ONNX file's graph, and what makes one unusable whatever the array.

use rten_onnx::onnx::{
    AttributeProto, DataLocation, DataType, Dimension, GraphProto, ModelProto, NodeProto, TensorShapeProto,
    TypeProtoTensor, ValueInfoProto,
};

use crate::error::{Error, Result, refuse};

pub(super) struct OnnxFile {
    /// It has no graph, which is kept apart.
    model: ModelProto,
    pub graph: GraphProto,
    pub input_name: String,
    /// An axis whose length is left open has none.
    pub input_shape: Vec<Option<usize>>,
}

impl OnnxFile {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut model = ModelProto::parse_buf(bytes).unwrap_or_default();
        let Some(mut graph) = model.graph.take().filter(|graph| !graph.output.is_empty()) else {
            refuse!(
                "it is no ONNX file, or is cut short; export the network with torch.onnx.export or tf2onnx"
            );
        };
        if let Some(file) = external_file(&graph) {
            refuse!(
                "its weights are external data, in {file}; save them inside it, as torch.onnx.export does with \
                 external_data=False, and as onnx.save(onnx.load(old), new) does"
            );
        }
        // Old exporters list the weights among the inputs.
        let GraphProto { input, initializer, .. } = &mut graph;
        input.retain(|input| initializer.iter().all(|weights| weights.name != input.name));
        let [input] = &mut graph.input[..] else {
            let names: Vec<_> = graph.input.iter().map(name_of).collect();
            refuse!("it has the inputs {names:?}; it must have one, for the features");
        };
        let input_name = name_of(input).to_owned();
        let input_shape = match tensor_type(input) {
            Some(TypeProtoTensor { elem_type: Some(DataType::FLOAT), shape: Some(shape) }) => shape
                .dim
                .iter()
                .map(|axis| axis.dim_value.filter(|&len| len > 0).map(|len| len as usize))
                .collect(),
            Some(TypeProtoTensor { elem_type: Some(other), shape: Some(_) }) => {
                refuse!("its input has the type {}; export it for float32", other.name().unwrap_or("unknown"))
            }
            _ => {
                refuse!("its input is no tensor of a known shape; export it with an example of the features")
            }
        };
        Ok(Self { model, graph, input_name, input_shape })
    }

    /// Gives every axis its length. What the file says of other shapes is dropped, to be worked out anew.
    pub fn fix_input(&mut self, shape: &[usize]) {
        let dim =
            shape.iter().map(|&len| Dimension { dim_value: Some(len as i64), dim_param: None }).collect();
        tensor_type(&mut self.graph.input[0]).expect("`parse` has seen it").shape =
            Some(TensorShapeProto { dim });
        self.graph.output.iter_mut().filter_map(tensor_type).for_each(|tensor| tensor.shape = None);
        self.graph.value_info.clear();
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let ModelProto { ir_version, ref opset_import, .. } = self.model;
        let (graph, opset_import) = (Some(self.graph.clone()), opset_import.clone());
        let model = ModelProto { ir_version, graph, opset_import, ..ModelProto::default() };
        model.write_buf().map_err(|error| Error::Input(error.to_string()))
    }

    pub fn output_names(&self) -> impl Iterator<Item = &str> {
        self.graph.output.iter().map(name_of)
    }

    /// The version of the standard operators.
    pub fn opset(&self) -> i64 {
        let standard = self.model.opset_import.iter().find(|set| is_standard(&set.domain));
        standard.and_then(|set| set.version).unwrap_or(0)
    }
}

/// One operator of the graph.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(pub &'a NodeProto);

impl<'a> Node<'a> {
    pub fn operator(self) -> &'a str {
        self.0.op_type.as_deref().unwrap_or_default()
    }

    pub fn is_standard(self) -> bool {
        is_standard(&self.0.domain)
    }

    /// An optional input that is left out has no name.
    pub fn input(self, place: usize) -> Option<&'a str> {
        self.0.input.get(place).map(String::as_str).filter(|name| !name.is_empty())
    }

    pub fn output(self) -> &'a str {
        self.0.output.first().map_or("", String::as_str)
    }

    /// Whether it holds a graph, which can read any value without naming it as an input.
    pub fn has_subgraph(self) -> bool {
        self.0.attribute.iter().any(|attribute| attribute.g.is_some())
    }

    pub fn int(self, name: &str) -> Option<i64> {
        self.attribute(name)?.i
    }

    pub fn float(self, name: &str) -> Option<f32> {
        self.attribute(name)?.f
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.attribute(name)?.s.as_deref()
    }

    pub fn ints(self, name: &str) -> &'a [i64] {
        self.attribute(name).map_or(&[], |attribute| &attribute.ints)
    }

    fn attribute(self, name: &str) -> Option<&'a AttributeProto> {
        self.0.attribute.iter().find(|attribute| attribute.name.as_deref() == Some(name))
    }
}

fn is_standard(domain: &Option<String>) -> bool {
    matches!(domain.as_deref(), None | Some("" | "ai.onnx"))
}

fn name_of(value: &ValueInfoProto) -> &str {
    value.name.as_deref().unwrap_or_default()
}

fn tensor_type(value: &mut ValueInfoProto) -> Option<&mut TypeProtoTensor> {
    value.r#type.as_mut()?.tensor_type.as_mut()
}

fn external_file(graph: &GraphProto) -> Option<&str> {
    let attributes = || graph.node.iter().flat_map(|node| &node.attribute);
    let mut tensors = graph.initializer.iter().chain(attributes().flat_map(|attribute| &attribute.t));
    match tensors.find(|tensor| tensor.data_location == Some(DataLocation::EXTERNAL)) {
        Some(tensor) => {
            let location = tensor.external_data.iter().find(|entry| entry.key.as_deref() == Some("location"));
            location.and_then(|entry| entry.value.as_deref()).or(Some("another file"))
        }
        None => attributes().flat_map(|attribute| &attribute.g).find_map(external_file),
    }
}
